package check

import (
	"encoding/binary"
	"time"
)

const (
	// ValueBytes is the size of an input's value, and HeaderBytes of the part that is not padding.
	ValueBytes, HeaderBytes = 100, 24
)

// Header begins every value.
type Header struct {
	Index int           // among all the records of the load
	Key   int           // the key's number
	Seq   int           // among the key's records
	Wait  time.Duration // what the handler waits for this record, beyond the job's wait
	Sent  int64         // in Unix nanoseconds, or zero if the record's latency does not count
}

// Put writes the header at the start of a value.
func (h Header) Put(value []byte) {
	binary.BigEndian.PutUint32(value, uint32(h.Index))
	binary.BigEndian.PutUint32(value[4:], uint32(h.Key))
	binary.BigEndian.PutUint32(value[8:], uint32(h.Seq))
	binary.BigEndian.PutUint32(value[12:], uint32(h.Wait.Microseconds()))
	binary.BigEndian.PutUint64(value[16:], uint64(h.Sent))
}

// Parse reads the header of an input or an output.
func Parse(value []byte) Header {
	return Header{
		Index: int(binary.BigEndian.Uint32(value)),
		Key:   int(binary.BigEndian.Uint32(value[4:])),
		Seq:   int(binary.BigEndian.Uint32(value[8:])),
		Wait:  time.Duration(binary.BigEndian.Uint32(value[12:])) * time.Microsecond,
		Sent:  int64(binary.BigEndian.Uint64(value[16:])),
	}
}

// Output returns what a contender emits for an input: its header, and its key's count if it keeps one.
func Output(input []byte, count int64) []byte {
	return binary.BigEndian.AppendUint64(input[:HeaderBytes:HeaderBytes], uint64(count))
}

// Count returns the count in an output.
func Count(output []byte) int64 { return int64(binary.BigEndian.Uint64(output[HeaderBytes:])) }
