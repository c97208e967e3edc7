package member

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/perkey/perkey/internal/kafka"
)

// A pause throws a fetch away, so the poller first waits a little for room: longer if that holds up no other partition.
const (
	sharedPatience = 5 * time.Millisecond
	solePatience   = 100 * time.Millisecond
	// Room can also come from what other partitions release, and they send no word.
	pausedPoll = 100 * time.Millisecond

	minFetchBytes  = 16 << 10
	manyPartitions = 500
)

// poller reads the inputs, and hands their records to the partition actors. It is where backpressure reaches Kafka: it
// pauses a partition whose budget is full, and resumes it when there is room.
//
// Its fields belong to its own goroutine, but for those under mu and for pokes.
type poller struct {
	member *Member
	reader kafka.Reader
	inputs map[string]int32

	// reading holds the epochs that it reads for, by partition number, and paused those of them that it has paused.
	reading map[int32]*epoch // by partition number
	paused  map[*epoch]struct{}
	// fetchBytes is the size that it asks of a fetch, which adapt tunes. justLimited says that it has changed since the last
	// poll, when the next fetch was already on its way.
	fetchBytes  int
	justLimited bool
	// ration is the most that it asks for, whatever that size.
	ration int
	pokes  chan struct{}

	// Other goroutines leave changes here, and call interrupt to end the poll that is in progress.
	mu        sync.Mutex
	changes   []change
	interrupt context.CancelFunc
}

type change struct {
	epoch *epoch
	add   bool
}

func newPoller(m *Member, reader kafka.Reader) *poller {
	p := &poller{
		member: m, reader: reader, inputs: map[string]int32{}, reading: map[int32]*epoch{}, paused: map[*epoch]struct{}{},
		ration: math.MaxInt, pokes: make(chan struct{}, 1), interrupt: func() {},
	}
	for i, input := range m.config.Program.Inputs {
		p.inputs[input.Topic] = int32(i)
	}
	p.limit(4 * minFetchBytes)
	return p
}

func (p *poller) add(e *epoch)    { p.change(change{e, true}) }
func (p *poller) remove(e *epoch) { p.change(change{e, false}) }

func (p *poller) change(c change) {
	p.mu.Lock()
	p.changes = append(p.changes, c)
	p.mu.Unlock()
	p.poke()
}

// poke makes the poller look at its changes and at the budgets.
func (p *poller) poke() {
	offer(p.pokes)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.interrupt()
}

// pokeIfWaiting pokes the poller if it is waiting for room that an epoch now has.
func (p *poller) pokeIfWaiting(e *epoch) {
	budget := e.Machine.Budget
	if e.throttled.Load() && !budget.Full() || e.paused.Load() && (budget.HasRoom() || e.exemptionsChanged()) {
		p.poke()
	}
}

func (p *poller) run(ctx context.Context) {
	defer p.reader.Close()
	for ctx.Err() == nil {
		p.poll(ctx)
	}
}

// poll is one turn of the poller: it applies changes, resumes what has room, fetches, and pauses what is full.
func (p *poller) poll(ctx context.Context) {
	// The interrupt is in place before anything is looked at, so no poke is missed.
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	p.mu.Lock()
	changes := p.changes
	p.changes, p.interrupt = nil, interrupt
	p.mu.Unlock()
	p.apply(changes)
	p.resume()
	p.setRation()
	if len(p.paused) > 0 {
		defer time.AfterFunc(pausedPoll, interrupt).Stop()
	}

	var full []*epoch
	var total, needed int64
	reserved := true
	batches := p.reader.Poll(ctx)
	for _, batch := range batches {
		e, input := p.reading[batch.Partition], p.inputs[batch.Topic]
		if e == nil {
			continue
		}
		if len(batch.Records) > 0 || batch.Err == nil {
			total += e.receive(input, batch)
			needs, known := e.Machine.Budget.Needs()
			needed, reserved = needed+needs, reserved && known
		}
		if batch.Err != nil {
			p.failed(e, batch.TopicPartition, batch.Err)
		} else if e.Machine.Budget.Full() && !e.paused.Load() && !e.throttled.Swap(true) {
			full = append(full, e)
		}
	}
	if len(batches) > 0 {
		if !reserved {
			needed = math.MaxInt64
		}
		p.adapt(total, needed)
		p.throttle(full)
	}
}

func partitionsOf(e *epoch) []kafka.TopicPartition { return slices.Collect(maps.Keys(e.starts)) }

// apply starts and stops reading for epochs.
func (p *poller) apply(changes []change) {
	starts := map[kafka.TopicPartition]int64{}
	for _, c := range changes {
		switch e := c.epoch; {
		case c.add:
			p.reading[e.Number] = e
			maps.Copy(starts, e.starts)
		case p.reading[e.Number] == e:
			delete(p.reading, e.Number)
			delete(p.paused, e)
			e.paused.Store(false)
			p.reader.Unassign(partitionsOf(e))
			for tp := range e.starts {
				delete(starts, tp)
			}
		}
	}
	if len(starts) > 0 {
		p.reader.Assign(starts)
	}
}

// resume reads on for each paused partition that has room again. For one that has not, it still reads the inputs that
// the records in memory are waiting for, since nothing else would make room.
func (p *poller) resume() {
	var roomy []kafka.TopicPartition
	for e := range p.paused {
		if e.Machine.Budget.HasRoom() {
			delete(p.paused, e)
			e.paused.Store(false)
			roomy = append(roomy, partitionsOf(e)...)
			continue
		}
		for input := range e.exempt {
			starved, tp := e.starved(input), e.input(int32(input))
			wasExempt := e.exempt[input].Swap(starved)
			if starved && !wasExempt {
				roomy = append(roomy, tp)
			} else if wasExempt && !starved {
				p.reader.Pause([]kafka.TopicPartition{tp})
			}
		}
	}
	if len(roomy) > 0 {
		p.reader.Resume(roomy)
	}
}

// throttle waits a moment for room in partitions that have just become full, and pauses those that are still full.
func (p *poller) throttle(full []*epoch) {
	if len(full) == 0 {
		return
	}
	patience := sharedPatience
	if len(full)+len(p.paused) == len(p.reading) {
		patience = solePatience
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for waiting := true; waiting && slices.ContainsFunc(full, func(e *epoch) bool { return e.Machine.Budget.Full() }); {
		select {
		case <-p.pokes:
		case <-timer.C:
			waiting = false
		}
	}
	var pause []kafka.TopicPartition
	for _, e := range full {
		e.throttled.Store(false)
		if e.Machine.Budget.Full() {
			p.paused[e] = struct{}{}
			for input := range e.exempt {
				e.exempt[input].Store(false)
			}
			e.paused.Store(true)
			pause = append(pause, partitionsOf(e)...)
		}
	}
	if len(pause) > 0 {
		p.reader.Pause(pause)
	}
}

// adapt sizes fetches by what they cost in memory, which for small or compressed records is many times their size.
// If the partitions have said how little they need, a fetch is a part of that, or it would be most of their memory.
func (p *poller) adapt(cost, needed int64) {
	if p.justLimited {
		p.justLimited = false
		return
	}
	budget := p.member.config.Budget
	target := min(budget/8, max(needed/4, budget/32))
	// A broker looks at every partition for each fetch, so with hundreds it pays to fetch less often, whatever they need.
	target = min(target+budget/4*int64(len(p.reading))/manyPartitions, budget/2)
	// A fetch that was rationed, or that found few records, says nothing of what a larger one would cost.
	wasFull := p.fetchBytes < p.ration && cost > int64(p.fetchBytes)/4
	if cost > target || wasFull && cost < target*3/4 {
		const mostGrowth = 4
		factor := min(float64(target)*7/8/float64(cost), mostGrowth)
		p.limit(int(min(float64(p.fetchBytes)*factor, float64(target))))
	}
}

func (p *poller) limit(bytes int) {
	if bytes = max(bytes, minFetchBytes); bytes != p.fetchBytes {
		p.fetchBytes = bytes
		p.setLimits()
	}
}

// setRation makes fetches small while the member is over its budget. A partition that holds nothing is read however much the
// others hold, and is paused only afterwards, so each could otherwise take a whole fetch in turn. A lower limit for each
// partition would not do, since a broker's fetch session keeps the old one until that partition has been read.
func (p *poller) setRation() {
	ration := math.MaxInt
	if shared := p.member.shared; shared.Bytes() > p.member.config.Budget {
		ration = int(min(shared.BudgetFloor(), math.MaxInt32))
	}
	if ration != p.ration {
		p.ration = ration
		p.setLimits()
	}
}

func (p *poller) setLimits() {
	bytes := min(p.fetchBytes, p.ration)
	p.justLimited = true
	p.reader.Limit(bytes, bytes)
}

// failed deals with a partition that can be read no further.
func (p *poller) failed(e *epoch, tp kafka.TopicPartition, err error) {
	m := p.member
	switch {
	case errors.Is(err, kafka.ErrTruncated), errors.Is(err, kafka.ErrUnknownTopic):
		// The log may have grown again by the time of a recovery, which would then see nothing wrong.
		if err := m.env.Lost(tp, err.Error()); err != nil {
			m.stop(err)
			return
		}
		e.Restart()
	case errors.Is(err, kafka.ErrOutOfRange):
		e.Restart() // the recovery says what was lost
	default:
		m.stop(err)
	}
}
