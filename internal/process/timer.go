package process

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/state"
	"github.com/perkey/perkey/internal/storedpb"
)

// Alarm is a timer that is firing.
type Alarm struct {
	Name string
	At   int64
	// Key is that of the record which set the timer.
	Key       []byte
	ID        []byte
	Partition int32
	Attempt   int
	processor string
}

// RecordID returns the ID of a record. The timestamp tells apart records that had the same offset in a topic which
// was deleted and made again.
func RecordID(topic string, partition int32, offset, timestamp int64) string {
	return topic + "/" + strconv.Itoa(int(partition)) + "/" + strconv.FormatInt(offset, 10) + "/" +
		strconv.FormatInt(timestamp, 10)
}

// SetTimer sets or replaces a timer of the attempt's key.
func (c Context) SetTimer(name string, at time.Time) {
	s, err := c.enter()
	if err != nil {
		return
	}
	defer s.mu.Unlock()
	input := &s.Program.Inputs[s.input]
	if !input.Timers {
		_ = s.fail(misuse("the processor of %q sets a timer but cannot handle one; give it an OnTimer", input.Topic))
		return
	}
	if err := s.bind(); err != nil {
		_ = s.fail(err)
		return
	}

	setter, key := []byte(RecordID(input.Topic, s.run.Partition.Number, s.task.Offset, s.task.Timestamp)), s.task.Key
	if s.alarm != nil {
		setter, key = s.alarm.ID, s.alarm.Key
	}
	id := sha256.Sum256(slices.Concat(setter, []byte{0}, []byte(name)))
	timer := &storedpb.Timer{Id: id[:16], NullRecordKey: key == nil, Processor: input.Topic}
	if string(key) != s.run.Key.Name {
		timer.RecordKey = key
	}
	payload, err := proto.MarshalOptions{Deterministic: true}.Marshal(timer)
	if err != nil {
		_ = s.fail(Permanent(err))
		return
	}
	s.put(state.TimerEntry(name), state.Cell{Deadline: max(1, at.UnixMilli()), Payload: payload}.Encode())
}

// CancelTimer removes a timer of the attempt's key, if it is set.
func (c Context) CancelTimer(name string) {
	s, err := c.enter()
	if err != nil {
		return
	}
	defer s.mu.Unlock()
	if !s.Program.Timers {
		_ = s.fail(misuse("a processor cancels a timer, but none has an OnTimer to handle one"))
		return
	}
	found := false
	if err = s.bind(); err == nil {
		_, found, err = s.view.Get(state.TimerEntry(name))
	}
	if err != nil {
		_ = s.fail(err)
	} else if found {
		s.view.Put(state.TimerEntry(name), nil)
	}
}

// dueBefore returns the timers that must fire before the scope's task.
func (s *scope) dueBefore() ([]state.Wake, error) {
	if !s.Program.Timers || s.task.TimersChecked || s.task.Failures > 0 || s.bind() != nil {
		return nil, nil
	}
	first, err := s.view.FirstTimer()
	if err != nil || first.Deadline == 0 || first.Deadline > s.millis() || first.Name == s.task.Entry {
		return nil, err
	}
	return s.view.DueTimers(s.millis()), nil
}

// expire removes the entry of a deadline's task if it is still due, and returns the alarm if it is a timer.
func (s *scope) expire() (*Alarm, error) {
	if err := s.bind(); err != nil {
		return nil, err
	}
	cell, found, err := s.view.Get(s.task.Entry)
	// An entry with another deadline has a task of its own.
	if err != nil || !found || cell.Deadline != s.task.Timestamp {
		return nil, err
	}
	s.view.Put(s.task.Entry, nil)
	name, isTimer := state.TimerName(s.task.Entry)
	if !isTimer {
		return nil, nil
	}
	var timer storedpb.Timer
	if err := proto.Unmarshal(cell.Payload, &timer); err != nil {
		return nil, Permanent(fmt.Errorf("reading a timer: %w", err))
	}
	alarm := &Alarm{
		Name: name, At: cell.Deadline, Key: bytes.Clone(timer.RecordKey), ID: timer.GetId(), processor: timer.GetProcessor(),
		Partition: s.run.Partition.Number, Attempt: int(s.task.Failures) + 1,
	}
	if alarm.Key == nil && !timer.GetNullRecordKey() {
		alarm.Key = []byte(s.run.Key.Name)
	}
	return alarm, nil
}

// handlerOf returns the input whose processor set a timer.
func (p *Program) handlerOf(alarm *Alarm) (int32, error) {
	input := slices.IndexFunc(p.Inputs, func(in Input) bool { return in.Topic == alarm.processor && in.Timers })
	if input < 0 {
		return core.NoInput, Permanent(fmt.Errorf("a timer was set by the processor of %q, which the app no longer has "+
			"or which has no OnTimer; bring it back until its timers have fired", alarm.processor))
	}
	return int32(input), nil
}
