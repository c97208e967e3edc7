//go:build unix

package lab

import (
	"syscall"
	"time"
)

// ProcessCPU returns the processor time that this process has used.
func ProcessCPU() (time.Duration, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err
}
