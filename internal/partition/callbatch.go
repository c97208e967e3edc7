package partition

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/perkey/perkey/actors/mailbox"
	"github.com/perkey/perkey/persistence/state"
)

// A batch of calls ends at either bound, so that other keys get their turn.
const (
	maxBatchTasks = 64
	maxBatchBytes = 64 << 10
)

// CallBatch is consecutive tasks of one key, which a key actor handles one after another. Sending several at once saves
// a message to the actor and back for each record.
//
// The partition fills it in, and the driver hands it to a key actor and brings it back as [Returned], after which it
// may be used again. While it is in flight, both goroutines use it, and progress is all that they both write. Through
// that, a commit can take the tasks that have finished, and the partition can take back those that have not begun,
// without waiting for the handler in between.
type CallBatch struct {
	Partition *Partition
	Key       *Key
	// Tasks are those that the batch begins with. There are none if the key actor is only to close the key's
	// processors, or to apply Edit.
	Tasks []*mailbox.Task
	Edit  *EditCall
	// Probe says that the batch goes through an open circuit of the breaker, to see whether the cause has gone.
	Probe bool
	// Batch says that one call of a batch processor handles all of Tasks, and nothing follows them.
	Batch bool
	// Interrupt cancels the context of the handler that is running. The driver sets it, and may leave it nil.
	Interrupt func()
	// Await gives the partition a request as an event, and returns when that is Done or the partition's actor is gone. The
	// driver sets it, and the running handler calls it.
	Await func(*StepRequest)
	// Resumes says that the first task has finished steps, so that no timer may go before it.
	Resumes bool

	// The key actor writes the fields from here to elapsed. Err is why the first unfinished task failed, and Due holds
	// timers that must fire before that task. A batch may also end early with neither, for instance under backpressure.
	Err error
	Due []state.DueEntry
	// NextTimer is the key's earliest wall-clock timer. It is set only if that may have to pass the key's first record.
	NextTimer state.DueEntry
	// FirstAttempt is when the first attempt at the task in hand began, in Unix milliseconds, if that has a deadline.
	FirstAttempt int64
	// callBegan is when the call in hand began, in Unix nanoseconds, give or take the quick calls before it. It is zero
	// while the batch waits for a goroutine.
	callBegan atomic.Int64
	watch     stopwatch
	// elapsed is how long the key actor took.
	elapsed time.Duration

	// turn is what the batch holds of the limits of its processor and its tenant.
	turn turn
	// packed reads the records that follow Tasks in the key's queue, which the key actor unpacks one at a time.
	packed mailbox.Cursor
	// length counts Tasks and those records.
	length int
	// effects holds the effect of each finished task, as slices of all. The key actor writes an entry before it
	// advances progress, and the partition reads it only afterwards.
	effects []Effect
	all     Effect
	// hasEffects is set once effects has its entries, which calls that have no effect never need.
	hasEffects atomic.Bool

	progress atomic.Int32 // finished tasks, shifted left by one, and the recalled bit
	// The rest belongs to the partition. accepted counts the finished tasks that it has taken, and sent is when the
	// batch left.
	accepted  int
	sent      time.Duration
	action    func(*Key) // an operator's, for when the task in hand has been interrupted
	actionFor int        // which task that is
	// sentAt is sent by the wall clock. othersReadUntil is set only in an app with timers.
	sentAt          time.Time
	othersReadUntil int64
	// A handover waits for an awaited batch, and takes no further effect from an abandoned one.
	awaited, abandoned bool
	step               runningStep
}

const recalled = 1

// SentAt returns when the partition filled the batch in.
func (c *CallBatch) SentAt() time.Time { return c.sentAt }

// Recalled reports whether the partition wants the batch back, so that the key actor should begin no further task.
func (c *CallBatch) Recalled() bool { return c.progress.Load()&recalled != 0 }

// extend makes the batch n tasks long, if need be with the packed records that follow its Tasks in the queue.
func (c *CallBatch) extend(n int, queue *mailbox.Queue) {
	c.length = n
	if more := n - len(c.Tasks); more > 0 {
		c.packed.Open(queue, more)
	}
}

// Len returns the number of tasks.
func (c *CallBatch) Len() int { return c.length }

// All yields the tasks, once. Each is valid until the next, and the caller must have called Advance for it by then.
func (c *CallBatch) All(yield func(int, *mailbox.Task) bool) {
	for i, bytes := 0, 0; i < c.Len() && bytes < maxBatchBytes; i++ {
		var t *mailbox.Task
		if i < len(c.Tasks) {
			t = c.Tasks[i]
		} else {
			t = c.packed.Next()
		}
		bytes += t.Size()
		if !yield(i, t) {
			return
		}
	}
}

// Advance hands over the task that has just succeeded, or all of them for a batch processor, with a copy of the effect.
// It reports whether the key actor may go on to the next.
func (c *CallBatch) Advance(e *Effect) bool {
	if all := &c.all; !e.Empty() {
		if all.Empty() {
			c.effects = slices.Grow(c.effects, c.length)[:c.length]
			c.hasEffects.Store(true)
		}
		outputs, writes := len(all.Outputs), len(all.Writes)
		all.Outputs, all.Writes = append(all.Outputs, e.Outputs...), append(all.Writes, e.Writes...)
		c.effects[c.finished()] = Effect{Outputs: all.Outputs[outputs:], Writes: all.Writes[writes:], Version: e.Version}
		c.effects[c.finished()].Urgent = e.Urgent
	}
	if c.Batch {
		c.progress.Add(2 * int32(len(c.Tasks)))
		return false
	}
	// The partition learns of an urgent effect only when the batch returns, so no later task may delay that.
	return c.progress.Add(2)&recalled == 0 && !e.Urgent
}

// finished returns how many tasks have succeeded so far.
func (c *CallBatch) finished() int { return int(c.progress.Load() >> 1) }

// recall stops the batch after the task that may be running, and returns how many of the key's queued tasks it still
// holds.
func (c *CallBatch) recall() int {
	finished := int(c.progress.Or(recalled) >> 1)
	if c.Batch {
		return len(c.Tasks) - c.accepted
	}
	return finished + 1 - c.accepted
}

// reset makes a batch that has come back ready for another key. It keeps Interrupt and Await, the driver's.
func (c *CallBatch) reset() {
	if !c.all.Empty() {
		clear(c.effects)
		c.all.Reset()
		c.hasEffects.Store(false)
	}
	if c.length > len(c.Tasks) {
		c.packed.Close()
	}
	c.effects, c.length = c.effects[:0], 0
	clear(c.Tasks)
	c.Partition, c.Key, c.Tasks, c.Probe, c.Err, c.Due, c.accepted = nil, nil, c.Tasks[:0], false, nil, nil, 0
	c.Batch, c.elapsed, c.action, c.NextTimer, c.awaited, c.abandoned = false, 0, nil, state.DueEntry{}, false, false
	c.Edit = nil
	c.callBegan.Store(0)
	c.watch.reset()
	c.progress.Store(0)
}
