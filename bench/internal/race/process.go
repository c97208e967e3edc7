package race

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/prometheus/procfs"

	"github.com/perkey/perkey/bench/internal/contender"
)

const (
	sampleEvery = 20 * time.Millisecond
	patience    = 2 * time.Minute // for any one step of a trial
)

// process is a contender at work.
type process struct {
	cmd       *exec.Cmd
	questions io.WriteCloser
	answers   *json.Decoder
	patience  time.Duration
	// The latest sample, and the one before.
	now, before contender.Sample
}

func start(cmd *exec.Cmd) (*process, error) {
	questions, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = os.Stderr
	return &process{cmd: cmd, questions: questions, answers: json.NewDecoder(answers), patience: patience}, cmd.Start()
}

// sample fails if the contender has broken a key's order.
func (p *process) sample() error {
	p.before = p.now
	_, err := io.WriteString(p.questions, "\n")
	if err == nil {
		err = p.answers.Decode(&p.now)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the contender has stopped: %w", err)
	case p.now.Fault != "":
		return errors.New(p.now.Fault)
	}
	return nil
}

// await takes samples until one meets a condition.
func (p *process) await(met func(contender.Sample) bool) error {
	for began := time.Now(); time.Since(began) < p.patience; time.Sleep(sampleEvery) {
		if err := p.sample(); err != nil || met(p.now) {
			return err
		}
	}
	return fmt.Errorf("record %d is still not handled after %v, though %d are", p.now.Prefix, p.patience, p.now.Handled)
}

// awaitPrefix fails if any of the first n records is lost.
func (p *process) awaitPrefix(n int) error {
	return p.await(func(s contender.Sample) bool { return s.Prefix >= n })
}

func (p *process) stop() error { return errors.Join(p.questions.Close(), p.cmd.Wait()) }

// machineCPU returns the processor time that all processes have used.
func machineCPU() (time.Duration, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	stat, err := fs.Stat()
	c := stat.CPUTotal
	return time.Duration((c.User + c.Nice + c.System + c.IRQ + c.SoftIRQ) * float64(time.Second)), err
}
