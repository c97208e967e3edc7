package actors

import (
	"time"

	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/process"
)

// Record is a decoded record. Do not change the bytes that it points to: a retry and a dead letter use them too.
type Record[K, V any] struct {
	Key   K
	Value V
	// NullKey and NullValue tell null from empty. Key or Value is then the zero value.
	NullKey, NullValue bool
	Headers            Headers

	Topic     string
	Partition int32
	Offset    int64
	Timestamp time.Time
	// Attempt counts from 1. It starts again when the partition moves or its member restarts.
	Attempt int
}

// ID is the same whenever and wherever this record is handled, and differs from that of any other record or timer in
// the cluster. Give it to outside systems as an idempotency key.
func (r Record[K, V]) ID() string {
	return process.RecordID(r.Topic, r.Partition, r.Offset, r.Timestamp.UnixMilli())
}

// Header is a record header: a struct with the fields Key string and Value []byte.
type Header = kafka.Header

// Headers are a record's headers, in order. A name may repeat.
type Headers []Header

// Get returns the value of the last header with a name, and whether there is one.
func (hs Headers) Get(name string) ([]byte, bool) { return kafka.LastHeader(hs, name) }

// Timer is a timer that is firing. It is no longer set, unless the call fails or sets it again.
type Timer[K any] struct {
	// Key is that of the record which set the timer.
	Key  K
	Name string
	// At is when the timer was due.
	At time.Time
	// EventTime says that it was set with SetEventTimer.
	EventTime bool
	Partition int32
	Attempt   int

	id []byte
}

// ID is derived from the timer's name and from the record or timer that set it, so a replay gives the same.
func (t Timer[K]) ID() string { return process.TimerID(t.id) }
