package core

import (
	"hash/fnv"
	"strings"
	"time"

	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/state"
	"github.com/perkey/perkey/persistence"
)

// NoInput is the Input of a task that a deadline caused.
const NoInput = -1

// What the byte budget charges for bookkeeping, beside the data.
const (
	TaskOverhead   = 288
	headerOverhead = 40
	keyOverhead    = 256
	effectOverhead = 160
)

// Fate says what the key actor is to do with a task.
type Fate uint8

const (
	// Handle calls the processor.
	Handle Fate = iota
	// Fail fails with Cause, and calls nothing.
	Fail
	// GiveUp applies the failure policy, since the task failed with Cause.
	GiveUp
	// Stranded fails with Cause for ever: its dead letter was refused too.
	Stranded
)

// Task is a record, or a deadline of a state entry, on its way through a key's queue.
type Task struct {
	next *Task
	// Record is the task's own copy. A deadline has only a Timestamp.
	kafka.Record
	Input int32
	// Step is the input whose processor handles it: another only for a replayed dead letter.
	Step     int32
	Failures int32
	size     int32
	Fate     Fate
	// TimersChecked is set once due timers were put before the task, so that one which sets itself again starves nothing.
	TimersChecked bool
	// alone keeps it out of batches, since one that it was in failed for good.
	alone bool
	// finished marks a record that was finished before a restart, and is read only for its event time.
	finished bool
	arrived  time.Duration
	// Order is the ordering key. A task with none is ordered after nothing, and has no state.
	Order    []byte
	Entry    string
	Cause    error
	Grouping *Grouping
	Times

	Effect
}

// Effect is all that a task did. The key actor fills it in when the task succeeds.
type Effect struct {
	Outputs []kafka.Message
	Writes  []persistence.Write
	Version uint64 // of the key's state after the writes
	// Through is the last offset of the batch whose effect this is, and zero for a task's own.
	Through int64
}

// Size returns what the budget charges for the effect.
func (e *Effect) Size() (size int) {
	for i := range e.Outputs {
		size += e.Outputs[i].Size()
	}
	for _, w := range e.Writes {
		size += writeSize(w)
	}
	return size
}

func writeSize(w persistence.Write) int {
	return effectOverhead + len(w.Key) + len(w.Name) + len(w.Value)
}

// Size returns what the budget charges for the task.
func (t *Task) Size() int { return int(t.size) + len(t.Order) }

// Origin identifies a task across epochs.
type Origin struct {
	Input  int32
	Offset int64
	// Through is as in Effect.
	Through int64
}

func (t *Task) origin(k *Key) Origin {
	if t.Input != NoInput {
		return Origin{Input: t.Input, Offset: t.Offset, Through: t.Through}
	}
	hash := fnv.New64a()
	_, _ = hash.Write(state.AppendChangelogKey(nil, k.Name, t.Entry))
	return Origin{Input: NoInput, Offset: int64(hash.Sum64()) ^ t.Timestamp}
}

// NewTask copies a record, so that a task which waits for long pins no fetch buffer. The caller sets its Order.
func (m *Member) NewTask(input int32, r *kafka.Record) *Task {
	t := m.tasks.Get().(*Task)
	size, overhead := len(r.Key)+len(r.Value), TaskOverhead
	for _, h := range r.Headers {
		size += len(h.Value)
		overhead += headerOverhead + len(h.Key)
	}
	buffer := make([]byte, size)
	own := func(data []byte) []byte {
		if data == nil {
			return nil
		}
		n := copy(buffer, data)
		data, buffer = buffer[:n:n], buffer[n:]
		return data
	}
	t.Input, t.Offset, t.Timestamp, t.size = input, r.Offset, r.Timestamp, int32(size+overhead)
	t.Step, t.Key, t.Value = input, own(r.Key), own(r.Value)
	if len(r.Headers) > 0 {
		t.Headers = make([]kafka.Header, len(r.Headers))
		for i, h := range r.Headers {
			t.Headers[i] = kafka.Header{Key: strings.Clone(h.Key), Value: own(h.Value)}
		}
	}
	return t
}

func (m *Member) newWake(w state.Wake) *Task {
	t := m.tasks.Get().(*Task)
	t.Input, t.Entry, t.Timestamp, t.size = NoInput, w.Name, w.Deadline, int32(TaskOverhead+len(w.Name))
	return t
}

// recycle reuses the task, but never its record's bytes: a processor may have kept those.
func (m *Member) recycle(t *Task) {
	*t = Task{Effect: Effect{Outputs: emptied(t.Outputs, 4), Writes: emptied(t.Writes, 4)}}
	m.tasks.Put(t)
}

// emptied returns a slice for reuse, unless it has room for more than limit.
func emptied[T any](s []T, limit int) []T {
	if cap(s) > limit {
		return nil
	}
	if len(s) > 0 {
		clear(s)
	}
	return s[:0]
}
