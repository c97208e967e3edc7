package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/kafka"
)

// ErrNotRunning means that the member is not running a partition.
var ErrNotRunning = errors.New("this member is not running that partition")

// Limits returns the member's rate limits and its pause.
func (m *Member) Limits() *core.Limits { return &m.shared.Limits }

// SetConcurrency changes the cap on handlers.
func (m *Member) SetConcurrency(n int) {
	if m.cluster != nil {
		m.cluster.setCapacity(n)
		return
	}
	m.shared.SetConcurrency(n)
	m.dispatcher.setLimit(n)
}

func (m *Member) termOf(number int32) (t *term) {
	m.locked(func() {
		if o := m.owners[number]; o != nil {
			t = o.term
		}
	})
	return t
}

// Judge applies an operator's verdict, a method of core.Partition, to a record.
func (m *Member) Judge(
	ctx context.Context, tp kafka.TopicPartition, offset int64, verdict func(*core.Partition, int32, int64) error,
) error {
	t, input := m.termOf(tp.Partition), slices.Index(m.env.Inputs, tp.Topic)
	if t == nil || input < 0 {
		return ErrNotRunning
	}
	select {
	case err := <-ask(t, func() error { return verdict(t.core, int32(input), offset) }):
		return err
	case <-t.alive.Done():
		return ErrNotRunning
	case <-ctx.Done():
		return ctx.Err()
	}
}
