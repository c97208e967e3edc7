package core

import (
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/perkey/perkey/internal/state"
)

// When a partition is short of room, a key that would crowd the others out keeps only the offsets of its backlog.
const (
	spillCheckInterval = 50 * time.Millisecond
	// A check visits every key at work, so with thousands it comes less often.
	spillCheckPerKey = 25 * time.Microsecond
	// A key is heavy if it holds this fraction of the partition's bytes. It spills if it is stuck for a moment, or if
	// its own calls make its queue long in time.
	heavyFraction = 16
	heavyStuck    = 250 * time.Millisecond
	heavyWait     = time.Second
	// Any key spills if it is stuck for this long while no other waits for a turn.
	lightStuck = 2 * time.Second
)

// spill is the part of a key's queue that is only in the log. It comes after the records in memory.
type spill struct {
	offsets []roaring64.Bitmap // by input
	input   int                // read last
	hungry  bool
}

type spills struct {
	keys    map[*Key]struct{}
	hungry  []*Key
	reading bool
	rereads int
	checkAt time.Duration
}

func (s *spill) add(t *Task) { s.offsets[t.Input].Add(uint64(t.Offset)) }

func (s *spill) startsWith(t *Task) bool {
	offsets := &s.offsets[t.Input]
	return !offsets.IsEmpty() && offsets.Minimum() == uint64(t.Offset)
}

// nextInput takes the inputs in turn, and reports false if nothing is left.
func (s *spill) nextInput() (int, bool) {
	for i := range s.offsets {
		if input := (s.input + 1 + i) % len(s.offsets); !s.offsets[input].IsEmpty() {
			return input, true
		}
	}
	return 0, false
}

func (s *spill) nextOffset() int64 {
	input, _ := s.nextInput()
	return int64(s.offsets[input].Minimum())
}

func (p *Partition) crowded() bool {
	p.settle()
	return p.Account.bytes.Load() > p.Account.limit()/2
}

// allowance is how many bytes a spilled key may read back however crowded the partition is.
func (p *Partition) allowance() int {
	return int(p.member.share(p.member.budget)) / 8 / max(1, len(p.spills.keys))
}

func (p *Partition) relieve() {
	if p.now < p.spills.checkAt {
		return
	}
	p.spills.checkAt = p.now + max(spillCheckInterval, time.Duration(p.running.len+len(p.delayed))*spillCheckPerKey)
	p.chargePositions()
	// In a merge, a record's time depends on where it stood among the inputs, which reading it again cannot tell.
	if !p.crowded() || len(p.timelines) > 1 {
		return
	}
	p.harvest()
	starved := p.ready.len == 0 && !p.member.Breaker.Open()
	heavy := int(p.charged / heavyFraction)
	consider := func(k *Key) {
		if k.queued < 2 || k.status == gathering || k.spill != nil && k.bytes <= 2*p.allowance() {
			return
		}
		stuck, wait := p.now-k.since, p.now-k.head.arrived
		if k.status == running {
			// The wait may be for a core, which any records that took its room would wait for too.
			wait = min(wait, k.busy/time.Duration(max(1, k.handled))*time.Duration(k.queued))
		}
		if k.bytes > heavy && (stuck > heavyStuck || wait > heavyWait) || starved && stuck > lightStuck {
			p.spillKey(k)
		}
	}
	for k := p.running.first; k != nil; k = k.next {
		consider(k)
	}
	for _, k := range p.delayed {
		consider(k)
	}
}

// chargePositions makes offsets count too: behind a stuck key they are all that grows.
func (p *Partition) chargePositions() {
	var bytes int64
	for _, tracker := range p.Trackers {
		if tracker != nil {
			bytes += int64(tracker.Bytes())
		}
	}
	for _, line := range p.timelines {
		bytes += line.historyBytes()
	}
	for k := range p.spills.keys {
		for i := range k.spill.offsets {
			bytes += int64(k.spill.offsets[i].GetSizeInBytes())
		}
	}
	p.charge(int(bytes - p.positions))
	p.positions = bytes
}

func (p *Partition) spillKey(k *Key) {
	keep := 1
	if k.run != nil {
		keep = k.run.recall()
	}
	if k.spill == nil {
		k.spill = &spill{offsets: make([]roaring64.Bitmap, len(p.Trackers))}
		if p.spills.keys == nil {
			p.spills.keys = map[*Key]struct{}{}
		}
		p.spills.keys[k] = struct{}{}
		p.Notify(Event{Kind: Spilled, Task: k.head})
	}
	var kept queue
	var wakes []*Task
	for t := k.head; t != nil; keep-- {
		next := k.after(p.member, t)
		switch t.next = nil; {
		case keep > 0:
			kept.push(p.member, t)
		case t.Input == NoInput:
			wakes = append(wakes, t)
		default:
			k.spill.add(t)
			p.discard(t)
		}
		t = next
	}
	k.queue = kept
	for _, t := range wakes {
		if p.mayOvertake(k, t) {
			k.push(p.member, t)
		}
	}
}

// mayOvertake prepares a deadline's task to go before its key's spilled records, or discards it if it must not.
func (p *Partition) mayOvertake(k *Key, t *Task) bool {
	if state.OnEventTime(t.Entry) {
		// Its timer fires before the first record that is late enough, or when the spill ends.
		p.wakes--
		p.discard(t)
		return false
	}
	now := p.spilledTime(k)
	t.Times = Times{Event: now, Stream: now, Timers: now}
	return true
}

// spilledTime returns event time as it is for a key that has spilled: that of its next record in the log.
func (p *Partition) spilledTime(k *Key) int64 {
	for _, line := range p.timelines {
		if offsets := &k.spill.offsets[line.input]; !offsets.IsEmpty() {
			return line.at(int64(offsets.Minimum()))
		}
	}
	return p.eventTime
}
