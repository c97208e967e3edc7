//go:build unix

package workers

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// privateAddress returns a socket in a directory that only this user can enter.
func privateAddress() (address string, release func(), err error) {
	dir, err := os.MkdirTemp("", "perkey-")
	if err != nil {
		return "", nil, err
	}
	return "unix:" + filepath.Join(dir, "worker"), func() { _ = os.RemoveAll(dir) }, nil
}

// isolate gives a worker a process group. Ctrl-C then reaches only the host, which needs its workers while it stops.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// kill takes the whole group, since the command may be a wrapper. It fails only if all have ended.
func kill(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
