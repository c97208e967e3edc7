package engine

import (
	"context"
	"errors"
	"fmt"
)

var errHandlersLeft = errors.New("handlers were still running at the deadline, although their context was cancelled; " +
	"they should return when it ends")

// handOver ends the roles of the owners that choose returns, which it calls under the mutex. It waits until their last
// cuts are committed and their handlers have returned, so that the next owner runs no key beside them, or until ctx
// ends. Either way, those terms commit nothing afterwards.
func (m *Member) handOver(ctx context.Context, choose func() []*owner) error {
	var owners []*owner
	var ending []*role
	var tenures []func()
	m.locked(func() {
		owners = choose()
		for _, o := range owners {
			tenures = append(tenures, o.renew())
			if old := o.recast(true); old != nil {
				ending = append(ending, old)
			}
		}
	})
	defer func() {
		for _, end := range tenures {
			end()
		}
	}()

	for _, role := range ending {
		if !await(ctx, role.done) {
			return m.lateCommit()
		}
	}
	var closed []*term
	m.locked(func() {
		for _, o := range owners {
			closed = append(closed, o.closed...)
		}
	})
	for _, t := range closed {
		if !await(ctx, t.gone.c) {
			return errHandlersLeft
		}
	}
	return nil
}

func (m *Member) lateCommit() error {
	const text = "the last commit did not finish by the deadline, so some finished records will be handled again"
	if trouble := m.trouble(); trouble.Err != nil {
		return fmt.Errorf("%s: %w", text, trouble.Err)
	}
	return errors.New(text + "; check that the brokers can be reached")
}

// await reports whether done was closed before ctx ended.
func await(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}
