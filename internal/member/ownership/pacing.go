package ownership

import "time"

const (
	// pausePerEffect makes commits larger as the load grows. Under 10,000 effects a second, each commit is smaller than
	// the last, until they follow each other as closely as they may. Above that, each is larger, until there is one for
	// each CommitInterval. A member that busy gains more by writing each entry of state only once in a commit.
	pausePerEffect = 100 * time.Microsecond
	// offsetsInterval is the time between commits that would only move offsets. Nobody reads a result from those.
	offsetsInterval = 100 * time.Millisecond
)

// Pacing bounds the time between the beginnings of two commits.
type Pacing struct{ MinCommitInterval, CommitInterval time.Duration }

// after returns how long after a commit began the next may begin.
//
// The committer rests for as long as a commit takes, so brokers that are slow get fewer commits. The rest also lets them
// write a transaction's markers, until which they would refuse the next one.
func (p Pacing) after(took time.Duration, effects int) time.Duration {
	return min(max(p.MinCommitInterval, 2*took, time.Duration(effects)*pausePerEffect), p.CommitInterval)
}

// withoutEffects returns how long work with no effect waits for a commit, given the gap that after returned.
func (p Pacing) withoutEffects(gap time.Duration) time.Duration {
	return min(max(gap, offsetsInterval), p.CommitInterval)
}
