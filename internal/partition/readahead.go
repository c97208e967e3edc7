package partition

import (
	"time"

	"github.com/perkey/perkey/actors/mailbox"
)

// A partition looks ahead in the log for two things: keys that can run, and records that can share a batch of calls. Once
// enough keys wait for a handler, and more records would not make their batches cheaper, fetched records stay as they
// came. That takes a fraction of the memory, and keeps the keys that are at work in the CPU's cache. The poller in turn
// stops when there are enough of those records to last until the next fetch.
//
// To the rest of the partition such a record has not been fetched. It loses nothing by that, since ready keys run first
// come first served. Only keys that wait for their first turn count, so no failing or busy key can hold the reading up.
const (
	defaultEnoughKeys = 512
	// quickCall is the time of a call below which it matters that a batch spreads the cost of its dispatch.
	quickCall = 100 * time.Microsecond
	// deliveredAtOnce bounds the records that are delivered between two dispatches, so that handlers do not run dry.
	deliveredAtOnce = 4096
	// reserveTime is how long the undelivered records should last. A paused partition's next fetch may have to wait for
	// one of 100 ms that is in flight. However slow the handlers, the reserve is a reserveFraction of the budget.
	reserveTime     = 250 * time.Millisecond
	reserveFraction = 16
	// quickMemory is how many batches of calls it takes for a partition to change its mind on whether calls are quick.
	quickMemory = 16
)

// firstTurn says what a ready key gains from more records, if a record has just made it ready.
type firstTurn uint8

const (
	notFirstTurn firstTurn = iota
	// runsAlone is for a key that is new, and so may never have a second record, or whose calls are slow.
	runsAlone
	// runsBatched is for a key that has come again and whose calls are quick, or whose records gain from being grouped.
	runsBatched
)

// readAhead holds the records that have been fetched and not yet delivered.
type readAhead struct {
	// undelivered is in order of arrival, and undeliveredBytes is what the budget charges for it.
	undelivered      []undelivered
	undeliveredBytes int64
	// sated says that the last delivery ended with enough keys. Otherwise the rest is about to follow, and is no reserve.
	sated bool
	// quickBatches rises with each batch of quick calls and falls with each other, within quickMemory of zero.
	quickBatches int
	// deliveredBytes counts those since periodBegan, and deliveredBefore those of the reserveTime before that.
	deliveredBytes, deliveredBefore int64
	periodBegan                     time.Duration
}

// undelivered is a fetch, of which the records before from have been delivered.
type undelivered struct {
	Fetched
	from int
}

// deliversOnDemand reports whether records may wait undelivered. They may not if the next to run is chosen among all that
// have been read: by tenant, by limit, by the event times of several inputs, or by being half done.
func (p *Partition) deliversOnDemand() bool {
	return p.turns == nil && !p.merging && p.heldBack == nil && !p.expectsRecords()
}

// noteFirstTurn counts a key that a record has just made ready.
func (p *Partition) noteFirstTurn(k *Key, t *mailbox.Task) {
	k.firstTurn = runsAlone
	// With slow calls a steady key may be forgotten between its turns, so that being new says nothing about it.
	if g := t.Grouping; k.isQuick() || g != nil && (g.Wait > 0 || k.handled > 0 || p.quickBatches <= 0) {
		k.firstTurn = runsBatched
	}
	p.firstTurns[k.firstTurn]++
}

// isQuick reports whether a key has handled records, in less than quickCall each.
func (k *Key) isQuick() bool { return k.busy < time.Duration(k.handled)*quickCall }

// noteSpeed takes in whether the calls of a key that has just run are quick.
func (r *readAhead) noteSpeed(k *Key) {
	if k.isQuick() {
		r.quickBatches = min(r.quickBatches+1, quickMemory)
	} else {
		r.quickBatches = max(r.quickBatches-1, -quickMemory)
	}
}

// fewKeys is how many keys a partition may have waiting however many partitions there are. As many records are delivered
// at a time.
func (m *Member) fewKeys() int { return max(1, m.EnoughKeys/8) }

// hasEnoughKeys reports whether delivering more would only make records wait in a dearer form.
func (p *Partition) hasEnoughKeys() bool {
	alone := p.firstTurns[runsAlone]
	return alone >= p.member.fewKeys() && alone >= 3*p.firstTurns[runsBatched] &&
		int64(alone) >= p.member.share(int64(p.member.EnoughKeys))
}

// wantsRecords reports whether deliverAhead has something to do.
func (p *Partition) wantsRecords() bool {
	return len(p.undelivered) > 0 && p.phase == working && !p.hasEnoughKeys()
}

// deliverOnDemand puts a fetch behind those that wait. What it keeps must take no more memory than the budget knows of.
func (p *Partition) deliverOnDemand(fetch Fetched) {
	if fetch.Records.Len() == 0 {
		for i := len(p.undelivered) - 1; i >= 0; i-- {
			if last := &p.undelivered[i]; last.Input == fetch.Input {
				last.Next = fetch.Next
				return
			}
		}
	}
	p.undelivered, p.undeliveredBytes = append(p.undelivered, undelivered{Fetched: fetch}), p.undeliveredBytes+fetch.Records.Size()
	if len(p.undelivered) == 1 {
		p.deliverAhead()
	}
	if len(p.undelivered) > 0 {
		fetch.Records.Shrink()
	}
}

// deliverAhead gives waiting records to their keys, as far as that is of use.
func (p *Partition) deliverAhead() {
	step := p.member.fewKeys()
	for delivered := 0; delivered < deliveredAtOnce && p.wantsRecords(); delivered += step {
		first := &p.undelivered[0]
		to := min(first.from+step, first.Records.Len())
		bytes := p.deliverRecords(first.Input, first.Records, first.from, to)
		p.undeliveredBytes, p.deliveredBytes, first.from = p.undeliveredBytes-bytes, p.deliveredBytes+bytes, to
		if to == first.Records.Len() {
			p.Trackers[first.Input].Advance(first.Next)
			first.Records.Recycle()
			*first, p.undelivered = undelivered{}, p.undelivered[1:]
		}
	}
	p.sated = p.hasEnoughKeys()
}

// publishReserve tells the poller how many bytes are undelivered, and how many should be.
func (p *Partition) publishReserve() {
	if since := p.now - p.periodBegan; since >= reserveTime {
		p.deliveredBefore = int64(float64(p.deliveredBytes) * float64(reserveTime) / float64(since))
		p.deliveredBytes, p.periodBegan = 0, p.now
	}
	var undelivered int64
	if p.sated {
		undelivered = p.undeliveredBytes
	}
	p.Budget.undelivered.Store(undelivered)
	p.Budget.reserve.Store(max(p.member.share(p.member.budget)/reserveFraction, p.deliveredBytes, p.deliveredBefore))
}

// FetchedTo returns the offset from which an input is to be read. The member must own that input.
func (p *Partition) FetchedTo(input int32) int64 {
	next := p.Trackers[input].Frontier()
	for _, fetch := range p.undelivered {
		if fetch.Input == input {
			next = fetch.Next
		}
	}
	return next
}
