//go:build unix

package lab

import (
	"os"
	"syscall"
	"time"
)

// ProcessCPU returns the processor time that this process has used.
func ProcessCPU() (time.Duration, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err
}

// Stdin returns standard input, which must be a pipe. A read of os.Stdin would keep a core from the process's other
// goroutines for up to 20 ms each time that it began to wait, whereas a read of this one waits as that of a socket does.
func Stdin() (*os.File, error) {
	if err := syscall.SetNonblock(syscall.Stdin, true); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(syscall.Stdin), os.Stdin.Name()), nil
}
