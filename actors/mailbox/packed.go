package mailbox

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/perkey/perkey/internal/kafka"
)

// Packed is a waiting record as plain bytes. Most records wait in this form: as tasks they would take three times the
// memory, be scattered over it, and give the collector a dozen pointers each to follow. It is never stored.
//
// The fixed fields are followed by the key, the value and each header's name and value, each after its length. In an app
// with event time, the record's Times come last.
type Packed []byte

// Where the fixed fields are.
const (
	offsetAt    = 0
	timestampAt = 8
	arrivedAt   = 16
	inputAt     = 24
	sizeAt      = 28
	headersAt   = 32
	lengthAt    = 36
	fixedFields = 40
)

// packable reports whether a new task says no more than a packed record can, but for its Grouping.
func (t *Task) packable() bool {
	return t.Outcome == Handle && t.Step == t.Input && t.Source == nil && t.Tenant == "" &&
		(t.Timed || t.Event == t.Timestamp && t.Stream == 0)
}

func appendPacked(data []byte, t *Task) []byte {
	start := len(data)
	data = binary.LittleEndian.AppendUint64(data, uint64(t.Offset))
	data = binary.LittleEndian.AppendUint64(data, uint64(t.Timestamp))
	data = binary.LittleEndian.AppendUint64(data, 0)
	data = binary.LittleEndian.AppendUint32(data, uint32(t.Input))
	data = binary.LittleEndian.AppendUint32(data, uint32(t.size))
	data = binary.LittleEndian.AppendUint32(data, uint32(len(t.Headers)))
	data = binary.LittleEndian.AppendUint32(data, 0)
	data = appendField(appendField(data, t.Key), t.Value)
	for _, h := range t.Headers {
		data = appendField(appendField(data, []byte(h.Key)), h.Value)
	}
	if t.Timed {
		data = appendTimes(data, start, t.Times)
	}
	binary.LittleEndian.PutUint32(data[start+lengthAt:], uint32(len(data)-start))
	return data
}

// appendField writes one more than the length, and zero for null.
func appendField(data, field []byte) []byte {
	if field == nil {
		return binary.LittleEndian.AppendUint32(data, 0)
	}
	return append(binary.LittleEndian.AppendUint32(data, uint32(len(field)+1)), field...)
}

// cutField clips the field, so that a processor which appends to it cannot overwrite the next.
func cutField(data []byte) (field, rest []byte) {
	n, rest := int(binary.LittleEndian.Uint32(data))-1, data[4:]
	if n < 0 {
		return nil, rest
	}
	return rest[:n:n], rest[n:]
}

// Offset returns the record's offset.
func (r Packed) Offset() int64 { return int64(binary.LittleEndian.Uint64(r[offsetAt:])) }

// Timestamp returns the record's timestamp.
func (r Packed) Timestamp() int64 { return int64(binary.LittleEndian.Uint64(r[timestampAt:])) }

// Input returns the number of the record's input.
func (r Packed) Input() int32 { return int32(binary.LittleEndian.Uint32(r[inputAt:])) }

// Size returns what the byte budget charges for the record, which is the same as for its task.
func (r Packed) Size() int { return int(binary.LittleEndian.Uint32(r[sizeAt:])) }

// SetArrived sets Task.Arrived. It must not be called once the record is in a queue.
func (r Packed) SetArrived(at time.Duration) {
	binary.LittleEndian.PutUint64(r[arrivedAt:], uint64(at))
}

// skim fills in which record this is and what it is charged, and no more.
func (r Packed) skim(t *Task) {
	t.Input, t.Offset, t.size = r.Input(), r.Offset(), int32(r.Size())
}

// Unpack fills a task in, which then shares the record's bytes.
func (r Packed) Unpack(t *Task) {
	r.skim(t)
	t.Timestamp = r.Timestamp()
	t.Arrived = time.Duration(binary.LittleEndian.Uint64(r[arrivedAt:]))
	t.Step, t.Event, t.Headers = t.Input, t.Timestamp, nil
	if r.HasTimes() {
		t.Times = r.Times()
	}
	headers, rest := binary.LittleEndian.Uint32(r[headersAt:])&^timedBit, []byte(r[fixedFields:])
	t.Key, rest = cutField(rest)
	t.Value, rest = cutField(rest)
	if headers > 0 {
		t.Headers = make([]kafka.Header, headers)
		for i := range t.Headers {
			var name []byte
			name, rest = cutField(rest)
			t.Headers[i].Key = headerName(name)
			t.Headers[i].Value, rest = cutField(rest)
		}
	}
}

// chunks holds packed records end to end: in the full chunks, and then in the open one. No byte of a chunk is written
// twice, since a processor may have kept it.
type chunks struct {
	open []byte
	full [][]byte
}

// maxChunk bounds what one record pins if its processor keeps its bytes.
const maxChunk = 2 << 10

// add copies a record. If that takes a new chunk, it makes room for as many such records as it is told to expect.
func (c *chunks) add(r Packed, expected int) {
	if len(r) > cap(c.open)-len(c.open) {
		if len(c.open) > 0 {
			c.full = append(c.full, c.open)
		}
		c.open = make([]byte, 0, len(r)*max(1, min(expected, maxChunk/len(r))))
	}
	c.open = append(c.open, r...)
}

// take removes the first record, and returns nil if there is none.
func (c *chunks) take() (r Packed) {
	if len(c.full) == 0 {
		if len(c.open) > 0 {
			r, c.open = cutRecord(c.open)
		}
		return r
	}
	r, c.full[0] = cutRecord(c.full[0])
	if len(c.full[0]) == 0 {
		c.full[0], c.full = nil, c.full[1:]
	}
	return r
}

// prefetch has the CPU load the first chunks all at once. A walk learns where each record is only from the one before, so
// it would wait for memory at every record. The result means nothing, and only keeps the compiler from dropping the reads.
//
//go:noinline
func (c *chunks) prefetch() (sum byte) {
	const cacheLine, most = 64, 3
	read := func(chunk []byte) {
		for i := 0; i < min(len(chunk), maxChunk); i += cacheLine {
			sum += chunk[i]
		}
	}
	for _, chunk := range c.full[:min(len(c.full), most)] {
		read(chunk)
	}
	if len(c.full) < most {
		read(c.open)
	}
	return sum
}

// each visits the records in order, and leaves them where they are.
func (c *chunks) each(visit func(Packed) bool) {
	for _, chunk := range append(slices.Clip(c.full), c.open) {
		for r := Packed(nil); len(chunk) > 0; {
			r, chunk = cutRecord(chunk)
			if !visit(r) {
				return
			}
		}
	}
}

func cutRecord(chunk []byte) (r Packed, rest []byte) {
	n := binary.LittleEndian.Uint32(chunk[lengthAt:])
	return chunk[:n], chunk[n:]
}
