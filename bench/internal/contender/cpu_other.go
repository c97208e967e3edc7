//go:build !unix

package contender

import (
	"errors"
	"time"
)

func processCPU() (time.Duration, error) { return 0, errors.New("the benchmark needs Linux") }
