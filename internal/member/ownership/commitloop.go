package ownership

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/perkey/perkey/internal/commit"
	"github.com/perkey/perkey/internal/partition"
)

// commitLoop is the member's one committing goroutine. In each round it asks every epoch that has work for a commit
// batch (that is the epoch's turn), commits those batches together, and tells each epoch the outcome. It sleeps while
// no epoch has work. An epoch gets no new turn until it has been told, so it never has two batches in flight.
type commitLoop struct {
	member    *Member
	committer *commit.Committer
	counts    CommitCounts

	// mu guards the fields below, and the turn field of every Epoch.
	mu sync.Mutex
	// requests lists the epochs that want a turn in the next round.
	requests []request
	// asked holds a signal for each urgency, which the first request of at least that urgency raises. Each round
	// replaces them.
	asked signals
	// firstAsked is when the first of the requests came.
	firstAsked time.Time
}

type signals [partition.AtOnce + 1]*Signal

func newSignals() (s signals) {
	for urgency := range s {
		s[urgency] = NewSignal()
	}
	return s
}

// CommitCounts describes a member's commits so far.
type CommitCounts struct {
	// Latency times each round, with its retries.
	Latency partition.Latency
	// Failed counts the batches that were not committed, and whose work is therefore done again.
	Failed atomic.Int64
}

// request is an epoch's wish for a turn.
type request struct {
	epoch *Epoch
	// always asks for a commit even if the position has not moved.
	always bool
}

// turn is an epoch's part in one round.
type turn struct {
	request
	// The partition actor sets batch, which stays nil if there is nothing new, and then raises taken.
	batch *partition.CommitBatch
	taken *Signal
	// over is raised when the round's outcome has been dealt with.
	over *Signal
}

func newCommitLoop(m *Member, committer *commit.Committer) *commitLoop {
	m.Shared.SetCommitOptions(committer.CommitOptions())
	return &commitLoop{member: m, committer: committer, asked: newSignals()}
}

// request puts r on the next round's list if add is set, and says how soon that round should begin.
func (l *commitLoop) request(r request, add bool, urgency partition.Urgency) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if add {
		if len(l.requests) == 0 {
			l.firstAsked = l.member.Env.Clock.Now()
		}
		l.requests = append(l.requests, r)
		l.asked[partition.Eventually].Raise()
	}
	l.asked[partition.Soon].raiseIf(urgency >= partition.Soon)
	l.asked[partition.AtOnce].raiseIf(urgency >= partition.AtOnce)
}

// KeepAlive commits an epoch's position even if it has not moved, so that the broker never expires it.
func (m *Member) KeepAlive(e *Epoch) {
	m.commits.request(request{epoch: e, always: true}, true, partition.Eventually)
}

// Commits returns the member's live commit counters.
func (m *Member) Commits() *CommitCounts { return &m.commits.counts }

// RunCommits commits until the member's life ends, or until an error is fatal. Call it once.
func (m *Member) RunCommits() error {
	l, clock := m.commits, m.Env.Clock
	var notBefore time.Time
	var tookBefore time.Duration
	gap := m.Pacing.after(0, 0)
	for {
		// Only this goroutine replaces the signals, and firstAsked does not change while the first is raised. So it may
		// read them without the mutex.
		m.Driver.Wait(Forever, l.asked[partition.Eventually].Done(), m.life.Done())
		if l.asked[partition.Eventually].Raised() {
			// A partition asks as soon as a call begins. A commit at that moment would only be in the way of its effect.
			l.waitUntil(l.firstAsked.Add(m.Pacing.withoutEffects(gap)), partition.Soon)
			l.waitUntil(notBefore, partition.AtOnce)
		}
		if err := m.life.Err(); err != nil {
			return err
		}
		began := clock.Now()
		batches, effects, err := l.commitTurns()
		if err != nil {
			return err
		}
		if batches > 0 { // Otherwise the brokers have heard nothing of this round.
			// One slow commit is a broker's pause and not its pace, and a rest as long would double what the pause has cost.
			took := clock.Now().Sub(began)
			gap = m.Pacing.after(min(took, tookBefore), effects)
			notBefore, tookBefore = began.Add(gap), took
		}
	}
}

// waitUntil waits for a time, unless there is a request of some urgency first.
func (l *commitLoop) waitUntil(at time.Time, unless partition.Urgency) {
	m := l.member
	if wait := at.Sub(m.Env.Clock.Now()); wait > 0 {
		m.Driver.Wait(wait, l.asked[unless].Done(), m.life.Done())
	}
}

// beginRound gives a turn to each epoch that has asked for one and may still commit.
func (l *commitLoop) beginRound(over *Signal) (turns []*turn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.requests {
		switch e := r.epoch; {
		case e.turn != nil && e.turn.over == over:
			e.turn.always = e.turn.always || r.always
		case e.Owned():
			e.turn = &turn{request: r, taken: NewSignal(), over: over}
			turns = append(turns, e.turn)
		}
	}
	l.requests, l.asked = nil, newSignals()
	return turns
}

// answer hands over an epoch's batch, which is nil if it has nothing new. The partition actor calls it once for each
// turn.
func (l *commitLoop) answer(e *Epoch, batch *partition.CommitBatch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.turn.batch = batch
	e.turn.taken.Raise()
}

// awaitTurn waits until an epoch that has ended has no batch in flight. No later round can take a batch from it,
// because beginRound checks under the same mutex whether the epoch may still commit.
func (l *commitLoop) awaitTurn(e *Epoch) {
	l.mu.Lock()
	last := e.turn
	l.mu.Unlock()
	if last != nil {
		l.member.Driver.Wait(Forever, last.over.Done())
	}
}

// commitTurns collects a batch from each epoch that has a turn, commits them, and reports each outcome. It returns
// how many batches there were, and how many effects they held.
func (l *commitLoop) commitTurns() (batches, effects int, err error) {
	m, over := l.member, NewSignal()
	defer over.Raise()
	turns := l.beginRound(over)
	for _, t := range turns {
		t.epoch.Driver.Send(partition.CommitTurn{Always: t.always})
	}
	var epochs []*Epoch
	var parts []*commit.Part
	for _, t := range turns {
		m.Driver.Wait(Forever, t.taken.Done(), m.life.Done())
		if !t.taken.Raised() {
			return 0, 0, m.life.Err()
		}
		if t.batch != nil {
			effects += t.batch.Effects()
			epochs, parts = append(epochs, t.epoch), append(parts, &commit.Part{Epoch: t.epoch.Epoch, Batch: t.batch})
		}
	}
	if len(parts) == 0 {
		return 0, 0, nil
	}

	began := m.Env.Clock.Now()
	err = l.committer.Commit(m.life, parts)
	l.counts.Latency.Observe(m.Env.Clock.Now().Sub(began))
	m.Shared.SetCommitOptions(l.committer.CommitOptions())
	for i, e := range epochs {
		// A later batch builds on this one, so after a failure the epoch must have ended before it gets another turn.
		if part := parts[i]; part.Err != nil {
			e.fail(part.Err)
			l.counts.Failed.Add(1)
		} else {
			if tell := m.Program.OutputsCommitted; tell != nil {
				tell(part.Batch.Outputs)
			}
			e.Driver.Committed(watermarks(part.Batch))
			e.Driver.Send(partition.Committed{Batch: part.Batch})
		}
	}
	return len(parts), effects, err
}

func watermarks(batch *partition.CommitBatch) []int64 {
	offsets := make([]int64, len(batch.Positions))
	for input, snapshot := range batch.Positions {
		offsets[input] = snapshot.Position.GetWatermark()
	}
	return offsets
}
