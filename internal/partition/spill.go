package partition

import (
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/perkey/perkey/actors/mailbox"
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
	offsets      []roaring64.Bitmap // by input
	input        int                // read last
	rereadWanted bool
	// fetched holds, by input, the records that have been read again and wait for another input's: see spill_merge.go.
	fetched []fetchedRecords
	// timers holds the key's due timers that wait for spilled records, in order.
	timers []spilledTimer
}

// spilledTimer may fire once no spilled record is below its offset in that record's input.
type spilledTimer struct {
	task  *mailbox.Task
	after []int64
}

// spills holds a partition's spilled keys, and schedules the reading of their records, one stretch at a time.
type spills struct {
	keys           map[*Key]struct{}
	awaitingReread []*Key
	reading        bool
	rereads        int
	checkAt        time.Duration
}

func (s *spill) add(t *mailbox.Task) { s.offsets[t.Input].Add(uint64(t.Offset)) }

func (s *spill) startsWith(t *mailbox.Task) bool {
	offsets := &s.offsets[t.Input]
	return !offsets.IsEmpty() && offsets.Minimum() == uint64(t.Offset)
}

// hasNoneBefore reports whether no offset is below that of its input in limits.
func (s *spill) hasNoneBefore(limits []int64) bool {
	for input, limit := range limits {
		if offsets := &s.offsets[input]; !offsets.IsEmpty() && int64(offsets.Minimum()) < limit {
			return false
		}
	}
	return true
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

// allowance is how many bytes a spilled key may read back however crowded the partition is.
func (p *Partition) allowance() int {
	return int(p.member.share(p.member.budget)) / 8 / max(1, len(p.spills.keys))
}

// spillBacklogs looks for keys whose backlogs keep the partition from reading on, and spills them.
func (p *Partition) spillBacklogs() {
	if p.now < p.spills.checkAt {
		return
	}
	// While the breaker is open, room is of use only to other inputs and to timers.
	var tripped []keyList
	othersCanRun := len(p.Trackers) > 1 || p.Timers
	if othersCanRun {
		tripped = p.tripped
	}
	keys := p.running.len + len(p.delayed)
	for _, list := range tripped {
		keys += list.len
	}
	p.spills.checkAt = p.now + max(spillCheckInterval, time.Duration(keys)*spillCheckPerKey)
	p.chargePositions()
	p.chargeBacklogs()
	if !p.overHalfFull() && !p.hasBacklogs() {
		return
	}
	p.collectFinished()
	starved := p.ready.len == 0 && (othersCanRun || !p.member.Breaker.Open())
	heavy := int(p.charged / heavyFraction)
	consider := func(k *Key) {
		if k.Len < 2 || k.status == gathering || k.spill != nil && k.Bytes+k.spill.fetchedBytes()/2 <= 2*p.allowance() {
			return
		}
		stuck, wait := p.now-k.since, p.now-k.Head.Arrived
		if k.status == running {
			// The wait may be for a core, which any records that took its room would wait for too.
			wait = min(wait, k.busy/time.Duration(max(1, k.handled))*time.Duration(k.Len))
		}
		if k.Bytes > heavy && (stuck > heavyStuck || wait > heavyWait) || (starved || k.starvesFlow()) && stuck > lightStuck {
			if k.spill == nil {
				p.Notify(Notice{Kind: Spilled, Task: k.Head})
			}
			p.spillKey(k)
			p.turns.recount(k)
		}
	}
	for _, list := range append([]keyList{p.running}, tripped...) {
		for k := list.first; k != nil; k = k.next {
			consider(k)
		}
	}
	for _, k := range p.delayed {
		consider(k)
	}
}

// beginSpill has a key keep only the offsets of its further records.
func (p *Partition) beginSpill(k *Key) {
	if k.spill != nil {
		return
	}
	k.spill = &spill{offsets: make([]roaring64.Bitmap, len(p.Trackers)), fetched: make([]fetchedRecords, len(p.Trackers))}
	if p.spills.keys == nil {
		p.spills.keys = map[*Key]struct{}{}
	}
	p.spills.keys[k] = struct{}{}
}

// spillKey drops a key's queued records from memory and keeps their offsets. The first task stays, as do those that its
// key actor may be in.
func (p *Partition) spillKey(k *Key) {
	keep := 1
	if k.calls != nil {
		keep = k.calls.recall()
	}
	p.beginSpill(k)
	p.dropRefetched(k.spill)
	var kept mailbox.Queue
	var timers []spilledTimer
	after := make([]int64, len(p.Trackers))
	for t := k.Head; t != nil; keep-- {
		next := k.After(&p.member.Pool, t)
		switch {
		case keep > 0:
			kept.Push(&p.member.Pool, t)
		case t.IsRecord():
			after[t.Input] = t.Offset + 1
			k.spill.add(t)
			p.discard(t)
		case t.Kind == mailbox.EventTimer:
			// Its timer fires before the first record that is late enough, or when the spill ends.
			p.dueTaskEnded(k)
			p.discard(t)
		default:
			timers = append(timers, spilledTimer{t, slices.Clone(after)})
		}
		t = next
	}
	k.Queue, k.spill.timers = kept, append(timers, k.spill.timers...)
}

// queueDueBehindSpill takes a wall-clock deadline of a key that has spilled. A timer waits for the spilled records. Most
// expiries need not, since an expired entry reads as absent anyway.
func (p *Partition) queueDueBehindSpill(k *Key, t *mailbox.Task) {
	if t.Kind == mailbox.EventTimer || !waitsForRecords(t.Entry) {
		p.enqueueBeforeSpill(k, t)
		return
	}
	k.spill.timers = append(k.spill.timers, spilledTimer{t, p.frontiers()})
	p.releaseSpilledTimers(k)
}

// frontiers returns how far each input has been read.
func (p *Partition) frontiers() []int64 {
	frontiers := make([]int64, len(p.Trackers))
	for input, tracker := range p.Trackers {
		if tracker != nil {
			frontiers[input] = tracker.Frontier()
		}
	}
	return frontiers
}

func (p *Partition) releaseSpilledTimers(k *Key) {
	for s := k.spill; len(s.timers) > 0 && s.hasNoneBefore(s.timers[0].after); s.timers = s.timers[1:] {
		p.enqueueBeforeSpill(k, s.timers[0].task)
	}
}

func (p *Partition) enqueueBeforeSpill(k *Key, t *mailbox.Task) {
	if p.stages != nil {
		s := p.stages[t.Stage]
		t.Times = s.timesAt(k.spill.timeIn(s))
	}
	p.enqueue(k, t)
}
