//go:build !linux

package main

import (
	"errors"
	"os"
	"syscall"
)

var errNeedsLinux = errors.New("freezing a worker needs Linux")

func dieWithParent() *syscall.SysProcAttr { return nil }

func freeze(*os.Process) error { return errNeedsLinux }
func thaw(*os.Process) error   { return errNeedsLinux }
