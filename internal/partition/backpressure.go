package partition

import (
	"sync/atomic"

	"github.com/perkey/perkey/actors/mailbox"
)

// backpressure bounds the memory of a partition. There are three measures, from the mildest:
//
//   - When the Budget is full, or enough records wait undelivered (see readahead.go), the member's poller pauses the
//     partition. See [Budget.Full].
//   - When a few keys' backlogs fill it, those are dropped from memory and read again later, so that the other keys go
//     on. See spill.go.
//   - When effects pile up faster than they are committed, no call starts. See [Member.Backpressured].
type backpressure struct {
	// Budget is shared with the goroutines that read records for the partition.
	Budget *Budget
	// charged is all that the partition holds: tasks, keys, effects and positions. effects and positions are the parts of
	// that for uncommitted effects, and for trackers and spilled offsets.
	charged, effects, positions int64
	// The member's counters are atomic and shared, so they are updated once for each Ready and not for each task. These
	// hold what has yet to be added to them: bytes, bytes of effects, and finished records.
	unflushed, unflushedEffects, finished int64

	spills spills
	// heldBack holds each input's records that the position has no room for yet. It is nil without BoundRunAhead.
	heldBack [][]heldBack
}

func newBackpressure(m *Member, config Config) backpressure {
	b := backpressure{Budget: &Budget{member: m, starved: make([]atomic.Bool, len(config.Trackers))}}
	if config.BoundRunAhead {
		b.heldBack = make([][]heldBack, len(config.Trackers))
	}
	return b
}

// charge counts bytes that the partition now holds, or releases them if negative.
func (b *backpressure) charge(bytes int) {
	b.charged += int64(bytes)
	b.unflushed += int64(bytes)
}

func (b *backpressure) chargeEffects(bytes int) {
	b.charge(bytes)
	b.effects += int64(bytes)
	b.unflushedEffects += int64(bytes)
}

// discard releases a task that is in no queue.
func (p *Partition) discard(t *mailbox.Task) {
	p.charge(-t.Size())
	p.member.Recycle(t)
}

// flushCounters brings the member's counters up to date. A closed epoch gives back all that it held.
func (p *Partition) flushCounters() {
	if p.phase == closed {
		p.charge(-int(p.charged))
	}
	p.Budget.Charge(p.unflushed)
	if p.unflushedEffects != 0 {
		p.member.effects.Add(p.unflushedEffects)
	}
	p.member.Counts.Finished.Add(p.finished)
	p.unflushed, p.unflushedEffects, p.finished = 0, 0, 0
}

func (p *Partition) overHalfFull() bool {
	p.flushCounters()
	return p.Budget.bytes.Load() > p.Budget.limit()/2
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
		if line != nil {
			bytes += line.history.bytes()
		}
	}
	for k := range p.spills.keys {
		for i := range k.spill.offsets {
			bytes += int64(k.spill.offsets[i].GetSizeInBytes())
		}
	}
	p.charge(int(bytes - p.positions))
	p.positions = bytes
}

// Budget is one partition's part of the budget, for one epoch. Whoever reads records charges it, and the partition
// releases them. It is safe for concurrent use.
type Budget struct {
	member *Member
	bytes  atomic.Int64
	// undelivered is the part of that for records which no key needs yet, and reserve is how large that part should be.
	undelivered, reserve atomic.Int64
	// starved marks the inputs that the merge by event time needs, even when the budget is full.
	starved []atomic.Bool
	// resuming is one more than an input whose half-done records keys wait for, or zero.
	resuming atomic.Int32
}

// Charge adds bytes, or releases them if negative.
func (b *Budget) Charge(bytes int64) {
	b.bytes.Add(bytes)
	b.member.bytes.Add(bytes)
}

// limit lets a partition grow while the member has room, so that one busy partition can use most of the budget.
func (b *Budget) limit() int64 {
	return max(b.member.BudgetFloor(), 4*(b.member.budget-b.member.bytes.Load()))
}

// Full reports whether reading should stop, because there is no room or no need for more.
func (b *Budget) Full() bool {
	return b.bytes.Load() >= b.limit() || b.undelivered.Load() > b.reserve.Load()
}

// HasRoom reports whether reading that stopped should go on. It lags Full, because a pause costs a fetch.
func (b *Budget) HasRoom() bool { return b.hasBytes() && b.undelivered.Load() <= b.reserve.Load()*3/4 }

func (b *Budget) hasBytes() bool { return b.bytes.Load() < b.limit()*3/4 }

// Needs returns about how many bytes the partition will use up until it has had its next fetch. It reports false unless
// the partition has enough keys to run, and records in reserve.
func (b *Budget) Needs() (bytes int64, known bool) { return b.reserve.Load(), b.undelivered.Load() > 0 }

// Starved reports whether an input is to be read however full the budget is, since records in memory wait for it.
func (b *Budget) Starved(input int32) bool {
	return b.starved[input].Load() || b.resuming.Load()-1 == input
}
