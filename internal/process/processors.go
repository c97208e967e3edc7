package process

import (
	"errors"
	"io"
)

// processor returns that of the context's step, for a key.
func (c Context) processor(key []byte) (Processor, error) {
	step := c.scope.Program.step(c.step)
	if step.Shared != nil {
		return step.Shared, nil
	}
	s, err := c.enter()
	if err != nil {
		return nil, err
	}
	l := local(s.run.Key)
	if l.Processors == nil {
		l.Processors = make([]io.Closer, len(s.Program.Inputs)+len(s.Program.Forwarded))
	}
	processor, exists := l.Processors[c.step].(Processor)
	if s.mu.Unlock(); exists {
		return processor, nil
	}

	if processor, err = step.New(c, key); err != nil {
		return nil, err
	}
	if s, err = c.enter(); err != nil {
		return nil, errors.Join(err, guarded(processor.Close))
	}
	defer s.mu.Unlock()
	l.Processors[c.step] = processor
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
