//go:build !unix

package lab

import (
	"errors"
	"time"
)

// ProcessCPU needs Unix.
func ProcessCPU() (time.Duration, error) {
	return 0, errors.New("processor time can be measured only on Unix")
}
