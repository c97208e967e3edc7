package mailbox

import (
	"bytes"
	"slices"

	"github.com/perkey/perkey/internal/kafka"
)

// Records is one fetch of one input, on its way from the goroutine that read it to the partition, which then owns it.
// It holds its own copy of each record, so that a record which waits for long keeps no fetch buffer alive.
type Records struct {
	pool *Pool
	// data holds each record, packed, followed by its ordering key.
	data    []byte
	entries []entry
	size    int64
	// grouping is that of every record in data. A queue cannot hold those packed, but until then they need no task.
	grouping *Grouping
}

// entry says where a record and its ordering key end in the data. The record begins where the entry before it ends.
type entry struct {
	recordEnd, orderEnd int
	// unordered tells a record with no ordering key from one whose key is empty.
	unordered bool
	// task is set instead if the record says more than a packed one can.
	task *Task
}

// NewRecords returns an empty Records, with room for some records if they are ordered by key.
func (p *Pool) NewRecords(records ...kafka.Record) *Records {
	room := 0
	for i := range records {
		room += fixedFields + 8 + timesBytes + 2*len(records[i].Key) + len(records[i].Value)
		for _, h := range records[i].Headers {
			room += 8 + len(h.Key) + len(h.Value)
		}
	}
	r, pooled := p.records.Get().(*Records)
	if !pooled {
		r = new(Records)
	}
	if cap(r.data) < room {
		// The next fetch is about as large, and should fit too.
		r.data = make([]byte, 0, room+room/4)
	}
	r.pool, r.entries = p, slices.Grow(r.entries, len(records))
	return r
}

// Size returns what the byte budget charges for the records.
func (r *Records) Size() int64 { return r.size }

// Len returns the number of records.
func (r *Records) Len() int { return len(r.entries) }

// Add copies a draft: a task that has its record, Input, Step, Event and Order, and perhaps a Grouping or an Outcome.
func (r *Records) Add(draft *Task) {
	size := TaskOverhead + len(draft.Key) + len(draft.Value) + len(draft.Order) + len(draft.Tenant)
	for _, h := range draft.Headers {
		size += headerOverhead + len(h.Key) + len(h.Value)
	}
	draft.size, r.size = int32(size), r.size+int64(size)

	start := len(r.data)
	if start == 0 {
		r.grouping = draft.Grouping
	}
	r.data = appendPacked(r.data, draft)
	e := entry{recordEnd: len(r.data), unordered: draft.Order == nil}
	r.data = append(r.data, draft.Order...)
	e.orderEnd = len(r.data)
	if !draft.packable() || draft.Grouping != r.grouping {
		t := r.copyOut(start, e)
		t.Step, t.Event, t.Grouping, t.Outcome, t.Cause = draft.Step, draft.Event, draft.Grouping, draft.Outcome, draft.Cause
		t.Source, t.Tenant, t.Stream = draft.Source, draft.Tenant, draft.Stream
		r.data, e = r.data[:start], entry{recordEnd: start, orderEnd: start, task: t}
	}
	r.entries = append(r.entries, e)
}

// Packed returns record i and its ordering key, both valid until Recycle. The record is nil if it cannot wait packed.
func (r *Records) Packed(i int) (record Packed, order []byte) {
	e := &r.entries[i]
	if e.task != nil || e.unordered || r.grouping != nil {
		return nil, nil
	}
	return r.data[r.start(i):e.recordEnd], r.data[e.recordEnd:e.orderEnd]
}

// Task returns record i as a task, which shares no memory with the others. Call it at most once for each.
func (r *Records) Task(i int) *Task { return r.copyOut(r.start(i), r.entries[i]) }

// Tasks calls Task for every record.
func (r *Records) Tasks() []*Task {
	tasks := make([]*Task, r.Len())
	for i := range tasks {
		tasks[i] = r.Task(i)
	}
	return tasks
}

// Recycle gives the memory back to the pool. The tasks that were taken out stay valid.
func (r *Records) Recycle() {
	// A buffer that was mostly empty is dropped. Otherwise, with many partitions, all would grow to the largest fetch.
	if r.MostlyEmpty() {
		return
	}
	clear(r.entries)
	r.data, r.entries, r.size = r.data[:0], r.entries[:0], 0
	r.pool.records.Put(r)
}

// MostlyEmpty reports whether the records take far more memory than their Size says, so that they should not be kept.
func (r *Records) MostlyEmpty() bool { return cap(r.data) > 4*len(r.data)+maxChunk }

// Shrink lets go of the room that the records do not need, if that is most of their memory.
func (r *Records) Shrink() {
	if r.MostlyEmpty() {
		r.data, r.entries = append([]byte(nil), r.data...), append([]entry(nil), r.entries...)
	}
}

func (r *Records) start(i int) int {
	if i == 0 {
		return 0
	}
	return r.entries[i-1].orderEnd
}

func (r *Records) copyOut(start int, e entry) *Task {
	if e.task != nil {
		return e.task
	}
	t, own := r.pool.newTask(), bytes.Clone(r.data[start:e.orderEnd])
	Packed(own[:e.recordEnd-start]).Unpack(t)
	t.Grouping = r.grouping
	if !e.unordered {
		t.Order = own[e.recordEnd-start:]
	}
	return t
}
