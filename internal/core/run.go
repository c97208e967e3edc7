package core

import (
	"sync/atomic"
	"time"

	"github.com/perkey/perkey/internal/state"
)

// A run ends at either bound, so that other keys get their turn.
const (
	maxRunTasks = 64
	maxRunBytes = 64 << 10
)

// Run is consecutive tasks of one key. The partition fills it in, a key actor works through it, and it goes back to
// the partition through Finished, after which it may be used again.
//
// While it is out, the two share only its progress. That lets a cut take the finished tasks, and lets the partition
// take back those that have not begun, without waiting for the one in between.
type Run struct {
	Partition *Partition
	Key       *Key
	// Tasks is empty if the run is to close the key's processors.
	Tasks []*Task
	// Probe says that the run goes through an open breaker.
	Probe bool
	// Batch says that one call handles all of the tasks.
	Batch bool
	// Interrupt, if the sender sets it, cancels the context of the run's handler.
	Interrupt func()

	// Err is why the first unfinished task failed. Due are timers that must fire before it. The run may also end early
	// with neither.
	Err error
	Due []state.Wake
	// Began is when the key actor took the run up, in Unix nanoseconds. It is zero while the run waits for a goroutine.
	Began atomic.Int64
	// Elapsed is how long the key actor took.
	Elapsed time.Duration

	progress atomic.Int32 // finished tasks, shifted left by one, and the recalled bit
	accepted int
	sent     time.Duration
	verdict  func(*Key) // an operator's, for when the task in hand has been interrupted
	judged   int        // which task that is
}

const recalled = 1

// Recalled reports whether the key actor should leave the run without beginning it.
func (r *Run) Recalled() bool { return r.progress.Load()&recalled != 0 }

// Advance hands over the task or batch that has just succeeded, and reports whether the key actor may look at the next.
func (r *Run) Advance() bool {
	if r.Batch {
		r.progress.Add(2 * int32(len(r.Tasks)))
		return false
	}
	return r.progress.Add(2)&recalled == 0
}

func (r *Run) finished() int { return int(r.progress.Load() >> 1) }

// recall stops the run after the task that it may be in, and returns how many of the key's queued tasks it still holds.
func (r *Run) recall() int {
	finished := int(r.progress.Or(recalled) >> 1)
	if r.Batch {
		return len(r.Tasks) - r.accepted
	}
	return finished + 1 - r.accepted
}

func (r *Run) reset() {
	clear(r.Tasks)
	r.Partition, r.Key, r.Tasks, r.Probe, r.Err, r.Due, r.accepted = nil, nil, r.Tasks[:0], false, nil, nil, 0
	r.Batch, r.Elapsed, r.verdict = false, 0, nil
	r.Began.Store(0)
	r.progress.Store(0)
}
