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
	Name      string
	At        int64
	EventTime bool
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
	c.setTimer(state.TimerEntry(name), at.UnixMilli())
}

// SetEventTimer is SetTimer in event time.
func (c Context) SetEventTimer(name string, at time.Time) {
	c.setTimer(state.EventTimerEntry(name), at.UnixMilli())
}

func (c Context) setTimer(entry string, at int64) {
	s, err := c.enter()
	if err != nil {
		return
	}
	defer s.mu.Unlock()
	step := s.Program.step(c.step)
	if !step.Timers {
		_ = s.fail(misuse("the processor of %q sets a timer but cannot handle one; give it an OnTimer", step.ID()))
		return
	}
	if state.OnEventTime(entry) && !s.Program.EventTime {
		_ = s.fail(misuse("the processor of %q sets an event-time timer, but no input has EventTime", step.ID()))
		return
	}
	if err := s.bind(); err != nil {
		_ = s.fail(err)
		return
	}

	var setter, key []byte
	if s.alarm != nil {
		setter, key = s.alarm.ID, s.alarm.Key
	} else {
		topic := s.Program.Inputs[s.task.Input].Topic
		setter, key = []byte(RecordID(topic, s.run.Partition.Number, s.task.Offset, s.task.Timestamp)), s.task.Key
	}
	clock := byte(0)
	if state.OnEventTime(entry) {
		clock = 1
	}
	id := sha256.Sum256(slices.Concat(setter, []byte{clock}, []byte(entry[1:])))
	timer := &storedpb.Timer{Id: id[:16], NullRecordKey: key == nil, Processor: step.ID()}
	if string(key) != s.run.Key.Name {
		timer.RecordKey = key
	}
	payload, err := proto.MarshalOptions{Deterministic: true}.Marshal(timer)
	if err != nil {
		_ = s.fail(Permanent(err))
		return
	}
	s.put(entry, state.Cell{Deadline: max(1, at), Payload: payload}.Encode())
}

// CancelTimer removes a timer of the attempt's key, if it is set.
func (c Context) CancelTimer(name string) { c.cancelTimer(state.TimerEntry(name)) }

// CancelEventTimer is CancelTimer in event time.
func (c Context) CancelEventTimer(name string) { c.cancelTimer(state.EventTimerEntry(name)) }

func (c Context) cancelTimer(entry string) {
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
		_, found, err = s.view.Get(entry)
	}
	if err != nil {
		_ = s.fail(err)
	} else if found {
		s.view.Put(entry, nil)
	}
}

// dueBefore returns the timers that must fire before the scope's task.
func (s *scope) dueBefore() ([]state.Wake, error) {
	t := s.task
	if !s.Program.Timers || t.Failures > 0 || s.run.Key.Anonymous {
		return nil, nil
	}
	if err := s.bind(); err != nil {
		return nil, err
	}
	precedes := func(first state.Wake, now int64) bool {
		return first.Deadline != 0 && first.Deadline <= now && first.Name != t.Entry
	}
	if !t.TimersChecked {
		if first, err := s.view.FirstTimer(); err != nil {
			return nil, err
		} else if first.Deadline != 0 && precedes(first, s.millis()) {
			return s.view.DueTimers(s.millis()), nil
		}
	}
	// Event time has no limit of one round: what fires before a record must not depend on when it arrived.
	if s.Program.EventTime {
		if first, err := s.view.FirstEventTimer(); err != nil {
			return nil, err
		} else if precedes(first, t.Timers) {
			return s.view.DueEventTimers(t.Timers), nil
		}
	}
	return nil, nil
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
		EventTime: state.OnEventTime(s.task.Entry),
		Name:      name, At: cell.Deadline, Key: bytes.Clone(timer.RecordKey), ID: timer.GetId(), processor: timer.GetProcessor(),
		Partition: s.run.Partition.Number, Attempt: int(s.task.Failures) + 1,
	}
	if alarm.Key == nil && !timer.GetNullRecordKey() {
		alarm.Key = []byte(s.run.Key.Name)
	}
	return alarm, nil
}

// handlerOf returns the step that set a timer.
func (p *Program) handlerOf(alarm *Alarm) (int32, error) {
	number, found := p.number(alarm.processor)
	if !found || !p.step(number).Timers {
		return core.NoInput, Permanent(fmt.Errorf("a timer was set by the processor of %q, which the app no longer has "+
			"or which has no OnTimer; bring it back until its timers have fired", alarm.processor))
	}
	return number, nil
}
