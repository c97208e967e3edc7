package partition

import (
	"sync/atomic"

	"github.com/perkey/perkey/actors/mailbox"
	"github.com/perkey/perkey/offsets"
)

const cacheLine = 64

// Member is what the partitions of one member share: the failure policy, the limits, and the byte budget. It is safe
// for concurrent use, since each partition has its own goroutine.
type Member struct {
	// Policy is the app's. policies holds each step's, and is nil if none differs.
	Policy   Policy
	policies []Policy
	Breaker  *Breaker
	Limits   Limits
	// Processors has each step's counts, by its number. Set it before the first partition is made, or leave it nil.
	Processors []ProcessorCounts
	// noProcessor takes the counts that nobody reads: those of expiries, and all if Processors is nil.
	noProcessor ProcessorCounts

	// ClockSkew is the time.Duration that FromFuture allows for.
	ClockSkew atomic.Int64

	// Tenants is nil unless some processor names them.
	Tenants *Tenants
	// lanes holds the limiter of each Limit among the policies, after a nil one. laneOfStep has each step's index in it, and
	// is nil if no step has a Limit. severalLanes says that the steps are not all in one lane.
	lanes        []*limiter
	laneOfStep   []int
	severalLanes bool
	// handlers is the cap on handlers, which in a cluster counts the other members' too.
	handlers atomic.Int64

	stepTimes stepTimes

	// EnoughKeys is how many keys should wait for their first turn, over all partitions: see readahead.go. Only a
	// simulation, which has few keys, changes it.
	EnoughKeys int

	budget int64
	window atomic.Int64 // how many batches of calls may be in flight, counting those that wait for a goroutine

	commitOptions atomic.Pointer[CommitOptions]
	// maxEffects is how many bytes of effects may wait for their commit.
	maxEffects atomic.Int64

	partitions atomic.Int64
	effects    atomic.Int64 // bytes of uncommitted effects

	// Every call reads the fields above, and every batch of calls writes running, so they must not share a cache line.
	_       [cacheLine]byte
	running atomic.Int64
	bytes   atomic.Int64 // of tasks and effects
	Counts  Counts
	_       [cacheLine]byte

	mailbox.Pool
}

// Counts says what has become of tasks since the member started.
type Counts struct {
	Finished, Failures, GivenUp, Vanished, Filtered, Superseded atomic.Int64
	// Late counts the records that a processor found late, and Future those whose event time moved no clock.
	Late, Future atomic.Int64
}

// ProcessorCounts is what one step has done since the member started. status.ProcessorStatus describes each.
type ProcessorCounts struct {
	Forwarded, Failures, GivenUp, Finished atomic.Int64
	Calls                                  Latency
}

// Processor returns the counts of a step, which may be NoInput.
func (m *Member) Processor(step int32) *ProcessorCounts {
	if step < 0 || int(step) >= len(m.Processors) {
		return &m.noProcessor
	}
	return &m.Processors[step]
}

// NewMember returns the shared state for a byte budget and a cap on handlers. The breaker may be nil.
func NewMember(budget int64, concurrency int, policy Policy, breaker *Breaker) *Member {
	m := &Member{Policy: policy, Breaker: breaker, budget: budget, EnoughKeys: defaultEnoughKeys}
	m.SetConcurrency(concurrency)
	m.ClockSkew.Store(int64(DefaultClockSkew))
	m.SetCommitOptions(CommitOptions{MetadataLimit: offsets.MetadataLimit})
	return m
}

// SetConcurrency tells the member of a new cap on handlers.
func (m *Member) SetConcurrency(n int) {
	m.handlers.Store(int64(n))
	// Twice the cap, so that a goroutine which ends a batch finds the next without waiting for a partition actor. No
	// more than that: each batch that waits is one more key actor to keep in the CPU's cache.
	m.window.Store(max(2*int64(n), 128))
}

// Partitions returns how many epochs are open.
func (m *Member) Partitions() int { return int(m.partitions.Load()) }

// Bytes returns how much of the budget is in use.
func (m *Member) Bytes() int64 { return m.bytes.Load() }

// BudgetFloor returns how much each partition may hold, whatever the others do: a quarter of a fair share.
func (m *Member) BudgetFloor() int64 { return m.share(m.budget / 4) }

// CommitOptions returns how a partition closes a commit batch.
func (m *Member) CommitOptions() CommitOptions { return *m.commitOptions.Load() }

// SetCommitOptions tells the member what the committer takes now.
func (m *Member) SetCommitOptions(options CommitOptions) {
	m.commitOptions.Store(&options)
	// No more may wait than a few commits take, so that a stop can still commit it all.
	const commitsInHand = 3
	most := m.budget / 2
	if options.MaxBytes > 0 {
		most = min(most, commitsInHand*int64(options.MaxBytes))
	}
	m.maxEffects.Store(most)
}

// Backpressured reports whether so many effects wait for their commit that no task should start.
func (m *Member) Backpressured() bool { return m.effects.Load() > m.maxEffects.Load() }

// CommitDue reports whether effects have piled up so far that the next commit should not wait for its interval.
func (m *Member) CommitDue() bool { return m.effects.Load() > m.maxEffects.Load()/4 }

// share returns one partition's even share of something.
func (m *Member) share(of int64) int64 { return of / max(1, m.partitions.Load()) }
