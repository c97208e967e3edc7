package core

import (
	"slices"
	"time"

	"github.com/perkey/perkey/internal/state"
	"github.com/perkey/perkey/persistence"
)

const (
	wakesPerScan = 256
	// reservedWakes may be queued even in a full partition, so that a backlog of records starves no timer.
	reservedWakes = 1024
)

// wakeDue queues a task for each committed entry whose deadline has come. The key actor looks whether the entry still
// has that deadline, so a task too many is harmless.
func (p *Partition) wakeDue() {
	if p.Store != nil {
		p.wakeUpTo(&p.cursor, p.wall.UnixMilli())
	}
	if p.Store != nil && p.timelines != nil {
		p.wakeUpTo(&p.eventCursor, p.eventTime)
	}
}

func (p *Partition) wakeUpTo(cursor *state.Cursor, now int64) {
	for ; cursor.Next() <= now && p.mayWake(); p.settle() {
		due, err := cursor.Advance(p.Store, now, wakesPerScan)
		if err != nil {
			p.Notify(Event{Kind: StoreFailed, Err: err})
			p.Drain()
			return
		}
		for _, w := range due {
			p.wake(w)
		}
	}
}

func (p *Partition) mayWake() bool { return p.wakes < reservedWakes || p.Account.Roomy() }

func (p *Partition) nextWake(poll time.Duration) time.Duration {
	switch next := p.cursor.Next(); {
	case p.Store != nil && p.timelines != nil && p.eventCursor.Next() <= p.eventTime:
		return poll
	case p.Store == nil || next == state.Never:
		return forever
	case !p.mayWake():
		return poll
	default:
		// The wall clock can be stepped, so look at it again now and then.
		return p.now + time.Duration(min(next-p.wall.UnixMilli(), 10_000))*time.Millisecond
	}
}

// watchDeadlines is told of writes that have reached the store.
func (p *Partition) watchDeadlines(writes []persistence.Write) {
	for _, w := range writes {
		cursor := &p.cursor
		if state.OnEventTime(w.Name) {
			cursor = &p.eventCursor
		}
		if deadline := state.Deadline(w.Value); deadline != 0 && !cursor.Added(deadline) {
			p.wake(state.Wake{Key: w.Key, Name: w.Name, Deadline: deadline})
		}
	}
}

// fireFirst puts a key's due timers before its other tasks.
func (p *Partition) fireFirst(k *Key, due []state.Wake) {
	k.head.TimersChecked = true
	for _, w := range slices.Backward(due) {
		t := p.newWake(w, k.head.Timers)
		t.TimersChecked = true
		p.admit(k, t)
		k.pushFront(t)
	}
}

func (p *Partition) newWake(w state.Wake, eventTime int64) *Task {
	t := p.member.newWake(w)
	if state.OnEventTime(w.Name) {
		eventTime = w.Deadline
	}
	t.Times = Times{Event: eventTime, Stream: eventTime, Timers: eventTime}
	p.wakes++
	p.charge(t.Size())
	return t
}
