package core

import (
	"container/heap"
	"math/rand/v2"
	"time"

	"github.com/perkey/perkey/internal/offsets"
	"github.com/perkey/perkey/internal/state"
)

// Config is what an epoch of a partition starts from.
type Config struct {
	Number int32
	// Trackers holds each input's position, and nil for an input whose partition the member does not own.
	Trackers []*offsets.Tracker
	// Clocks says how each input takes part in event time. It is nil if none does.
	Clocks []Clock
	// Store is nil if the app keeps no state.
	Store state.Reader
	// Refused lists the tasks whose effects a broker refused in earlier epochs.
	Refused map[Origin]Refusal
	// Lingering reports whether an earlier epoch still has a handler or a processor for a key.
	Lingering func(key string) bool
	Notify    func(Event)
	Seed      uint64
}

type phase uint8

const (
	working  phase = iota
	draining       // starts no task
	sealed         // also takes no further effect
	closed         // also makes no further cut
)

// Partition is one epoch of a partition number, over all inputs. One goroutine uses it at a time. After any number of
// events, call Maintain, then Next and NextReread until they have nothing, and come back by Deadline.
type Partition struct {
	Config
	Account *Account
	member  *Member
	random  *rand.Rand
	phase   phase

	start, wall time.Time
	now         time.Duration // since start, and never stepped

	keys                           map[string]*Key
	ready, running, idle, retiring keyList
	delayed                        keyHeap

	open                *Cut
	cursor, eventCursor state.Cursor
	timelines           []*timeline // of the inputs that take part in event time
	eventTime           int64
	tokens              float64 // how many runs the rate limit allows until the next Maintain
	wakes               int     // queued tasks that a deadline caused
	spills              spills
	positions           int64 // bytes that trackers and spilled offsets were last charged

	// The shared counters are updated once per Maintain, not once per task.
	charged, unsettled        int64
	effects, unsettledEffects int64
	finished                  int64
}

// NewPartition starts an epoch.
func (m *Member) NewPartition(config Config, now time.Time) *Partition {
	m.partitions.Add(1)
	p := &Partition{
		Config:  config,
		Account: &Account{member: m},
		member:  m,
		random:  rand.New(rand.NewPCG(config.Seed, uint64(config.Number))),
		start:   now,
		wall:    now,
		keys:    map[string]*Key{},
		open:    m.cuts.Get().(*Cut),
	}
	p.startTimelines()
	return p
}

// SetTime tells the partition the time of the events that follow.
func (p *Partition) SetTime(now time.Time) { p.wall, p.now = now, now.Sub(p.start) }

// Deliver takes a stretch of an input that ends before next. The caller has charged the account with the tasks' sizes.
func (p *Partition) Deliver(input int32, tasks []*Task, next int64) {
	tracker, line := p.Trackers[input], p.timeline(input)
	for _, t := range tasks {
		p.charged += int64(t.Size())
		if p.phase != working || t.Offset < tracker.Frontier() {
			p.discard(t)
			continue
		}
		if t.finished = !tracker.Deliver(t.Offset); line != nil {
			line.add(t)
		} else {
			t.Stream, t.Timers = p.eventTime, p.eventTime
			p.route(t)
		}
	}
	if p.phase == working {
		tracker.Advance(next)
	}
}

// route gives a record to its key.
func (p *Partition) route(t *Task) {
	if t.finished {
		p.discard(t)
	} else if k := p.key(t.Order); k.spill != nil {
		k.spill.add(t)
		p.discard(t)
	} else {
		p.enqueue(k, t)
	}
}

func (p *Partition) key(order []byte) *Key {
	if k := p.keys[string(order)]; k != nil && order != nil {
		return k
	}
	k := &Key{Name: string(order), Anonymous: order == nil, born: p.now}
	if !k.Anonymous {
		p.keys[k.Name] = k
	}
	p.charge(keyOverhead + len(k.Name))
	return k
}

func (p *Partition) enqueue(k *Key, t *Task) {
	p.admit(k, t)
	if k.head == nil {
		k.since = p.now
	}
	k.push(t)
	if k.status == resting || k.status == idle {
		p.move(k, ready)
	} else if k.status == gathering && (int(k.queued) >= k.head.Grouping.Size || !joins(k.head, t)) {
		p.undelay(k)
	}
}

func (p *Partition) admit(k *Key, t *Task) {
	t.arrived = p.now
	if len(p.Refused) == 0 {
		return
	}
	if refusal, ok := p.Refused[t.origin(k)]; ok {
		t.Fate, t.Cause = refusal.fate(), refusal.Cause
	} else if t.Grouping != nil {
		for batch := range p.Refused {
			t.alone = t.alone || batch.Input == t.Input && batch.Offset <= t.Offset && t.Offset <= batch.Through
		}
	}
}

func (p *Partition) discard(t *Task) {
	p.charge(-t.Size())
	p.member.recycle(t)
}

func (p *Partition) charge(bytes int) {
	p.charged += int64(bytes)
	p.unsettled += int64(bytes)
}

func (p *Partition) list(s status) *keyList {
	switch s {
	case ready:
		return &p.ready
	case running:
		return &p.running
	case idle:
		return &p.idle
	case retiring:
		return &p.retiring
	default:
		return nil
	}
}

func (p *Partition) move(k *Key, to status) {
	if l := p.list(k.status); l != nil {
		l.remove(k)
	}
	k.status = to
	if l := p.list(to); l != nil {
		l.push(k)
	}
}

func (p *Partition) delay(k *Key, as status, d time.Duration) {
	p.move(k, as)
	k.until = p.now + min(d, forever)
	heap.Push(&p.delayed, k)
}

// undelay ends a key's delay.
func (p *Partition) undelay(k *Key) {
	heap.Remove(&p.delayed, int(k.heapIndex))
	p.move(k, resting)
	p.reschedule(k)
}

// Drain starts no further task. Those that are running finish, and are accepted as usual.
func (p *Partition) Drain() {
	p.phase = max(p.phase, draining)
	for k := p.running.first; k != nil; k = k.next {
		k.run.recall()
	}
}

// Seal takes the effects that are finished now, and none after them.
func (p *Partition) Seal() {
	p.Drain()
	p.harvest()
	p.phase = max(p.phase, sealed)
}

// Close ends the epoch, and drops all that is not committed. Runs still come back, and Next still closes processors.
func (p *Partition) Close() {
	if p.phase == closed {
		return
	}
	p.Drain()
	p.phase = closed
	p.member.partitions.Add(-1)
	p.ready, p.idle, p.delayed, p.open, p.spills = keyList{}, keyList{}, nil, nil, spills{}
	p.timelines = nil
	for _, k := range p.keys {
		k.head, k.tail, k.spill = nil, nil, nil
		if k.status != running && k.status != retiring {
			k.status, k.prev, k.next = resting, nil, nil
			p.evict(k)
		}
	}
	p.chargeEffects(-int(p.effects))
	p.settle()
}

// Running returns the number of runs that are out.
func (p *Partition) Running() int { return p.running.len }

// Holds reports whether a closed epoch still has a handler or a processor for a key.
func (p *Partition) Holds(key string) bool { return p.keys[key] != nil }

// Gone reports whether the epoch is closed, and has no handler or processor left.
func (p *Partition) Gone() bool { return p.phase == closed && p.running.len+p.retiring.len == 0 }
