//go:build !unix

package lab

import (
	"errors"
	"os"
	"time"
)

// ProcessCPU needs Unix.
func ProcessCPU() (time.Duration, error) {
	return 0, errors.New("processor time can be measured only on Unix")
}

// Stdin returns standard input.
func Stdin() (*os.File, error) { return os.Stdin, nil }
