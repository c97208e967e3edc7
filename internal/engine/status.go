package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/perkey/perkey/internal/commit"
	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/kafka"
)

// Phase is what a member is doing with a partition number.
type Phase uint8

// The phases.
const (
	Restoring Phase = iota
	Running
	Standby
)

// PartitionStatus describes one partition number. Its core.Status is set only while it is running.
type PartitionStatus struct {
	Number int32
	Phase  Phase
	// Restored and RestoreEnd are offsets in the changelog.
	Restored, RestoreEnd int64
	core.Status
}

// Status describes a member.
type Status struct {
	Partitions                                    []PartitionStatus
	Finished, Failures, GivenUp, Vanished, Losses int64
	Bytes                                         int64
	BreakerOpen                                   bool
	Trouble                                       commit.Trouble
}

// Status may be called at any time. It fails only if ctx ends.
func (m *Member) Status(ctx context.Context) (Status, error) {
	var s Status
	var answers []<-chan core.Status
	m.locked(func() {
		for _, o := range m.owners {
			if o.role == nil || o.role.mode == unused {
				continue
			}
			p, answer := PartitionStatus{Number: o.number}, (<-chan core.Status)(nil)
			if o.copy != nil {
				p.Restored, p.RestoreEnd, _ = o.copy.Progress()
			}
			if t := o.term; t != nil {
				p.Phase, answer = Running, ask(t, t.core.Status)
			} else if o.role.mode == standby {
				p.Phase = Standby
			}
			s.Partitions, answers = append(s.Partitions, p), append(answers, answer)
		}
	})
	for i, answer := range answers {
		if answer == nil {
			continue
		}
		select {
		case s.Partitions[i].Status = <-answer:
		case <-m.life.Done():
		case <-ctx.Done():
			return Status{}, ctx.Err()
		}
	}
	slices.SortFunc(s.Partitions, func(a, b PartitionStatus) int { return cmp.Compare(a.Number, b.Number) })
	counts := &m.shared.Counts
	s.Finished, s.Failures, s.GivenUp = counts.Finished.Load(), counts.Failures.Load(), counts.GivenUp.Load()
	s.Vanished, s.Losses = counts.Vanished.Load(), m.env.Health.Losses.Load()
	s.Bytes, s.BreakerOpen, s.Trouble = m.shared.Bytes(), m.shared.Breaker.Open(), m.trouble()
	return s, nil
}

// trouble returns what has kept the member from the brokers for longest, with a nil Err if nothing has.
func (m *Member) trouble() commit.Trouble {
	trouble := m.env.Health.Oldest()
	var client kafka.Client
	m.locked(func() { client = m.env.Client })
	if staller, ok := client.(kafka.Staller); ok {
		if since, why := staller.Stalled(); why != nil && (trouble.Err == nil || since.Before(trouble.Since)) {
			return commit.Trouble{What: "commit", Since: since, Err: why}
		}
	}
	return trouble
}
