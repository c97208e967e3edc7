package process

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/perkey/perkey/internal/core"
)

// A run ends early so that its effects come under the budget, and so that slow keys take turns at the cap.
const (
	maxRunEffects = 16 << 10
	timeSlice     = 5 * time.Millisecond
)

// Runner works through runs, one at a time. Each key actor has one.
type Runner struct{ scope scope }

// NewRunner returns a runner.
func NewRunner(env *Environment) *Runner { return &Runner{scope{Environment: env}} }

// Execute works through a run and leaves the outcome in it. If a handler calls runtime.Goexit it does so too, but
// cannot return: so report the run from a deferred call.
func (r *Runner) Execute(ctx context.Context, run *core.Run) {
	s := &r.scope
	s.run, s.bound = run, false
	returned := false
	defer func() {
		if value := recover(); !returned {
			run.Err = s.conclude(newPanicError(value))
			s.failed(run.Err)
		}
		s.view.Bind("", nil, nil)
		s.run, s.task, s.alarm = nil, nil, nil
	}()
	if len(run.Tasks) == 0 {
		s.closeProcessors()
	} else if !run.Recalled() {
		s.work(ctx)
	}
	returned = true
}

func (s *scope) work(ctx context.Context) {
	run, member, effects := s.run, s.Member, 0
	var began time.Time
	if len(run.Tasks) > 1 {
		began = s.Clock()
	}
	for i, t := range run.Tasks {
		if member.Clogged() || member.Breaker.Open() && !run.Probe || effects > maxRunEffects ||
			i > 0 && s.Contended() && s.Clock().Sub(began) > timeSlice {
			return
		}
		s.task, s.alarm, s.now = t, nil, 0
		if run.Due, run.Err = s.dueBefore(); run.Due != nil || run.Err != nil {
			return
		}
		if run.Err = s.conclude(s.attempt(ctx)); run.Err != nil {
			s.failed(run.Err)
			return
		}
		if t.Fate == core.Handle && (t.Input != core.NoInput || s.alarm != nil) {
			member.Breaker.Succeeded()
		}
		if run.Key.Anonymous {
			defer s.closeProcessors()
		}
		effects += t.Effect.Size()
		if !run.Advance() {
			return
		}
	}
}

func (s *scope) attempt(ctx context.Context) (err error) {
	t := s.task
	if s.input = t.Input; t.Input == core.NoInput {
		s.alarm, err = s.expire()
		if err != nil && (t.Fate != core.GiveUp || s.Program.DeadLetters != nil) || err == nil && s.alarm == nil {
			return err
		}
	}
	switch {
	case t.Fate == core.Fail, t.Fate == core.Stranded:
		return t.Cause
	case t.Fate == core.GiveUp && s.Program.DeadLetters == nil:
		return nil
	case t.Fate == core.GiveUp:
		if err := s.deadLetter(); err != nil {
			return fmt.Errorf("writing a dead letter: %w; the failure was: %s", err, t.Cause.Error())
		}
		return nil
	}

	key := t.Key
	if s.alarm != nil {
		if s.input, err = s.Program.handlerOf(s.alarm); err != nil {
			return err
		}
		key = s.alarm.Key
	}
	if limit := s.Program.AttemptTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	c := Context{Context: ctx, scope: s, turn: s.turn}
	input := &s.Program.Inputs[s.input]
	processor := input.Shared
	if processor == nil {
		if processor, err = s.ownProcessor(c, key); err != nil {
			return err
		}
	}
	if s.alarm != nil {
		return processor.Fire(c, *s.alarm)
	}
	d := Delivery{Task: t}
	d.Topic, d.Partition = input.Topic, s.run.Partition.Number
	return processor.Process(c, d)
}

// conclude ends the attempt's turn, and keeps its effect or undoes it.
func (s *scope) conclude(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn++
	if s.doom != nil {
		err, s.doom = s.doom, nil
	}
	if err != nil {
		s.view.Undo()
	} else {
		t := s.task
		t.Outputs = append(t.Outputs, s.outputs...)
		t.Writes, t.Version = s.view.Keep(t.Writes)
	}
	if len(s.outputs) > 0 {
		clear(s.outputs)
		s.outputs = s.outputs[:0]
	}
	return err
}

// failed drops the key's processors, whose fields may remember what the attempt's effect does not.
func (s *scope) failed(err error) {
	if t := s.task; t != nil && t.Fate == core.Handle && t.Failures == 0 && core.Passing(err) {
		s.Member.Breaker.Failed(s.Clock())
	}
	s.closeProcessors()
}

func (s *scope) ownProcessor(ctx Context, key []byte) (Processor, error) {
	l := local(s.run.Key)
	if l.Processors == nil {
		l.Processors = make([]io.Closer, len(s.Program.Inputs))
	}
	if processor, ok := l.Processors[s.input].(Processor); ok {
		return processor, nil
	}
	processor, err := s.Program.Inputs[s.input].New(ctx, key)
	if err != nil {
		return nil, err
	}
	l.Processors[s.input] = processor
	return processor, nil
}

func (s *scope) closeProcessors() {
	l := s.run.Key.Local
	if l == nil {
		return
	}
	processors := l.Processors
	l.Processors = nil
	for _, processor := range processors {
		if processor != nil {
			s.close(processor)
		}
	}
}

// close lets neither a panic nor runtime.Goexit in Close pass for the failure of a task.
func (s *scope) close(processor io.Closer) {
	done := make(chan error)
	go func() {
		err := error(&PanicError{})
		defer func() { done <- err }()
		err = guarded(processor.Close)
	}()
	if err := <-done; err != nil {
		s.CloseFailed(err)
	}
}
