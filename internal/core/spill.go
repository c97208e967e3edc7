package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/perkey/perkey/internal/kafka"
)

// When a partition is short of room, a key that would crowd the others out keeps only the offsets of its backlog.
const (
	spillCheckInterval = 50 * time.Millisecond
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

// Reread asks for a stretch of an input, beginning at Offset.
type Reread struct {
	Input  int32
	Offset int64
	key    *Key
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
	p.spills.checkAt = p.now + spillCheckInterval
	p.chargePositions()
	// Event time depends on where a record stood among the inputs, which reading it again cannot tell.
	if !p.crowded() || p.timelines != nil {
		return
	}
	p.harvest()
	starved := p.ready.len == 0 && !p.member.Breaker.Open()
	heavy := int(p.charged / heavyFraction)
	consider := func(k *Key) {
		if k.head == nil || k.head.next == nil || k.status == gathering || k.spill != nil && k.bytes <= 2*p.allowance() {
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
	t := k.head
	k.head, k.tail, k.bytes, k.queued = nil, nil, 0, 0
	for ; t != nil; keep-- {
		next := t.next
		if t.next = nil; keep > 0 || t.Input == NoInput {
			k.push(t)
		} else {
			k.spill.add(t)
			p.discard(t)
		}
		t = next
	}
}

// hunger asks for more of a spilled key's records before it runs out, or ends the spill if none are left.
func (p *Partition) hunger(k *Key) {
	if _, more := k.spill.nextInput(); !more {
		k.spill = nil
		delete(p.spills.keys, k)
	} else if !k.spill.hungry && p.wants(k) {
		k.spill.hungry = true
		p.spills.hungry = append(p.spills.hungry, k)
	}
}

func (p *Partition) wants(k *Key) bool { return k.bytes <= p.allowance()/2 }

// NextReread returns the stretch to read again, or nil. There is one at a time, and Reloaded ends it.
func (p *Partition) NextReread() *Reread {
	s := &p.spills
	if s.reading || p.phase != working {
		return nil
	}
	s.hungry = slices.DeleteFunc(s.hungry, func(k *Key) bool {
		if k.spill == nil {
			return true
		}
		_, more := k.spill.nextInput()
		k.spill.hungry = more && p.wants(k)
		return !k.spill.hungry
	})
	if len(s.hungry) == 0 {
		return nil
	}
	// Serving the key that is furthest behind gathers keys into a convoy, which shares its fetches. Now and then the
	// one that has waited longest goes first, so that a long backlog starves no other.
	k := s.hungry[0]
	if s.rereads++; s.rereads%8 != 0 {
		k = slices.MinFunc(s.hungry, func(a, b *Key) int { return cmp.Compare(a.spill.nextOffset(), b.spill.nextOffset()) })
	}
	s.hungry = slices.DeleteFunc(s.hungry, func(other *Key) bool { return other == k })
	offset := k.spill.nextOffset()
	k.spill.input, _ = k.spill.nextInput()
	k.spill.hungry, s.reading = false, true
	return &Reread{Input: int32(k.spill.input), Offset: offset, key: k}
}

// Reloaded takes all that the log holds from a Reread's offset up to next. Every spilled key takes what continues its
// queue, so that keys which were stuck together read the log once between them.
func (p *Partition) Reloaded(r *Reread, tasks []*Task, next int64) {
	if p.spills.reading = false; p.phase != working {
		return
	}
	if r.key.spill != nil {
		p.dropVanished(r, tasks, next)
	}
	allowance := p.allowance()
	for _, t := range tasks {
		p.charge(t.Size())
		k := r.key
		if k.spill == nil || !k.spill.startsWith(t) {
			k = p.keys[string(t.Order)]
		}
		if k == nil || k.spill == nil || !k.spill.startsWith(t) || k.bytes > allowance && p.crowded() {
			p.discard(t)
			continue
		}
		k.spill.offsets[t.Input].Remove(uint64(t.Offset))
		p.enqueue(k, t)
	}
	if k := r.key; k.spill != nil && k.status == resting {
		p.reschedule(k)
	} else if k.spill != nil {
		p.hunger(k)
	}
}

// dropVanished finishes the records that compaction or retention took while only their offsets were kept.
func (p *Partition) dropVanished(r *Reread, tasks []*Task, next int64) {
	spilled := &r.key.spill.offsets[r.Input]
	var vanished []uint64
	iterator := spilled.Iterator()
	for iterator.AdvanceIfNeeded(uint64(r.Offset)); iterator.HasNext() && iterator.PeekNext() < uint64(next); {
		offset := iterator.Next()
		for len(tasks) > 0 && uint64(tasks[0].Offset) < offset {
			tasks = tasks[1:]
		}
		if len(tasks) == 0 || uint64(tasks[0].Offset) != offset {
			vanished = append(vanished, offset)
		}
	}
	for _, offset := range vanished {
		spilled.Remove(offset)
		p.Trackers[r.Input].Finish(int64(offset))
		p.member.Counts.Vanished.Add(1)
		p.Notify(Event{Kind: Vanished, Task: &Task{Input: r.Input, Record: kafka.Record{Offset: int64(offset)}}})
	}
}
