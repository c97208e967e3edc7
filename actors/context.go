package actors

import (
	"time"

	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/process"
)

// Context belongs to one call of a processor, and gives it its key's state, its timers and its outputs.
//
// It is a [context.Context], which ends when the attempt's time is up or its partition has gone. It has the values of
// the context given to Run. Other goroutines may use it until the call returns. After that it does nothing, and
// returns an error where it can.
type Context process.Context

// SetTimer sets the key's timer of that name, replacing any earlier one. At that time by the wall clock, or as soon
// after as the key is free, perkey calls this processor's OnTimer.
//
// Timers are state: they survive restarts and moves, and all of an app's processors share a key's names.
func (c Context) SetTimer(name string, at time.Time) { process.Context(c).SetTimer(name, at) }

// CancelTimer removes the key's timer of that name, if it is set.
func (c Context) CancelTimer(name string) { process.Context(c).CancelTimer(name) }

// Permanent marks an error as one that another attempt would only repeat, so that the failure policy applies at once.
// It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return process.Permanent(err)
}

// RetryAfter returns an error that asks for the same record or timer again after a time. The key waits, and the call
// leaves no effect, but it does not count as an attempt.
func RetryAfter(d time.Duration) error { return &core.Deferral{After: d} }
