package core

import "time"

// Times places a task in event time, in Unix milliseconds. They are set in the order of the logs, before any key runs,
// so they do not depend on which key is quickest.
type Times struct {
	// Event is the record's own time.
	Event int64
	// Stream is the greatest in its input up to and including it. Against this a record is late or not.
	Stream int64
	// Timers is how far all inputs had come. The event-time timers up to it fire before the task.
	Timers int64
}

// Clock is an input's part in event time.
type Clock struct {
	// Merged inputs have their records taken in order of time across them. Time is that of the slowest which Drives it.
	Merged, Drives bool
	// Start is the input's stream time at its stored watermark.
	Start int64
}

// timeline is one input's records on their way to be merged.
type timeline struct {
	Clock
	input   int32
	waiting []*Task
	bytes   int64
	// Stream times: of the last record added, and the last released.
	seen, released int64
	// history holds where the stream time rose, from the watermark on. Start is the time before that.
	history []rise

	// The log ended at end, or later, at the time endAt.
	end             int64
	endAt           time.Duration
	wanted, probing bool
}

type rise struct{ offset, time int64 }

// Probe asks where an input's log ends.
type Probe struct {
	Input int32
	asked time.Duration
}

func (p *Partition) startTimelines() {
	p.eventCursor.EventTime = true
	for input, clock := range p.Clocks {
		if tracker := p.Trackers[input]; clock.Merged && tracker != nil {
			tracker.Trailing = true
			line := &timeline{Clock: clock, input: int32(input), seen: clock.Start, released: clock.Start, endAt: -1}
			p.timelines = append(p.timelines, line)
		}
	}
	for i, line := range p.timelines {
		if i == 0 || line.Start < p.eventTime {
			p.eventTime = line.Start
		}
	}
}

func (p *Partition) timeline(input int32) *timeline {
	for _, line := range p.timelines {
		if line.input == input {
			return line
		}
	}
	return nil
}

func (l *timeline) add(t *Task, now time.Duration) {
	if t.Event > l.seen {
		l.seen, l.history = t.Event, append(l.history, rise{t.Offset, t.Event})
	}
	t.Stream, t.arrived = l.seen, now
	l.waiting = append(l.waiting, t)
	l.bytes += int64(t.Size())
}

// before returns the stream time before a watermark.
func (l *timeline) before(watermark int64) int64 {
	for ; len(l.history) > 0 && l.history[0].offset < watermark; l.history = l.history[1:] {
		l.Start = l.history[0].time
	}
	return l.Start
}

func (l *timeline) historyBytes() int64 { return 16 * int64(len(l.history)) }

// precedes breaks a tie in favour of an input that only follows, so that a table is updated before it is looked up.
func (l *timeline) precedes(other *timeline) bool {
	a, b := l.waiting[0].Stream, other.waiting[0].Stream
	return a < b || a == b && !l.Drives && other.Drives
}

// release hands records to their keys in order of time, for as long as no input may yet have an earlier one.
func (p *Partition) release() {
	if p.timelines == nil {
		return
	}
	starved := int32(NoInput)
	for {
		var next *timeline
		for _, line := range p.timelines {
			if len(line.waiting) > 0 && (next == nil || line.precedes(next)) {
				next = line
			}
		}
		if next == nil {
			break
		}
		t := next.waiting[0]
		if awaited := p.awaited(t); awaited != nil {
			if p.waitingBytes() > p.charged/2 {
				starved = awaited.input
			}
			break
		}
		p.advanceEventTime(t.Stream)
		next.waiting[0], next.waiting = nil, next.waiting[1:]
		next.released, next.bytes = t.Stream, next.bytes-int64(t.Size())
		t.Timers = p.eventTime
		p.route(t)
	}
	p.Account.starved.Store(starved + 1)
}

// awaited returns an input that may have an unread record from before a task. One that has been read to where it ended
// when the task arrived has none, so a quiet input holds up no record.
func (p *Partition) awaited(t *Task) *timeline {
	for _, line := range p.timelines {
		if len(line.waiting) > 0 || line.seen > t.Stream {
			continue
		}
		if p.Trackers[line.input].Frontier() < line.end {
			return line
		}
		if line.endAt < t.arrived {
			line.wanted = true
			return line
		}
	}
	return nil
}

func (p *Partition) waitingBytes() (bytes int64) {
	for _, line := range p.timelines {
		bytes += line.bytes
	}
	return bytes
}

// advanceEventTime moves event time as far towards limit as every input that drives it has come.
func (p *Partition) advanceEventTime(limit int64) {
	for _, line := range p.timelines {
		// An input with a record waiting has come at least as far as the one that is being released.
		if line.Drives && len(line.waiting) == 0 {
			limit = min(limit, line.released)
		}
	}
	p.eventTime = max(p.eventTime, limit)
}

// NextProbe returns an input whose end the merge needs to know, or nil. Probed ends it.
func (p *Partition) NextProbe() *Probe {
	for _, line := range p.timelines {
		if line.wanted && !line.probing && p.phase == working {
			line.wanted, line.probing = false, true
			return &Probe{Input: line.input, asked: p.now}
		}
	}
	return nil
}

// Probed takes an input's high watermark.
func (p *Partition) Probed(probe *Probe, end int64) {
	if line := p.timeline(probe.Input); line != nil {
		line.end, line.endAt, line.wanted, line.probing = end, probe.asked, false, false
	}
}
