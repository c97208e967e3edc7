package commit

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/offsets"
)

// ErrNotOwner is the outcome of a cut whose epoch ended first.
var ErrNotOwner = errors.New("the partition's epoch has ended")

// minMetadataLimit leaves room for a position with no pages.
const minMetadataLimit = 256

// Committer writes a member's cuts, one round at a time.
//
// The broker checks a commit's member and generation, but not who owns the partition. So every commit reads the
// generation, then confirms the epochs, then sends. And it holds the position of every partition that the round
// touches, moved or not, since that is all that fences the round's outputs and state.
type Committer struct {
	*Env
	transactor    kafka.Transactor // nil at least once
	random        *rand.Rand
	metadataLimit int
	messages      []kafka.Message
}

// Part is one partition's cut in a round.
type Part struct {
	*Epoch
	Cut *core.Cut
	// Err is the outcome. With any but nil, the epoch must end: a *Refusal says which task to blame, and a
	// *state.StoreError that the copy must be removed.
	Err error
}

// NewCommitter returns a member's committer. Under exactly-once the client must be a kafka.Transactor.
func NewCommitter(env *Env, seed uint64) *Committer {
	c := &Committer{Env: env, random: rand.New(rand.NewPCG(seed, 0)), metadataLimit: offsets.MetadataLimit}
	if env.ExactlyOnce {
		c.transactor, _ = env.Client.(kafka.Transactor)
	}
	return c
}

// Settle ends any transaction under this member's ID. It tries until ctx ends.
func (c *Committer) Settle(ctx context.Context) error {
	if !c.ExactlyOnce {
		return nil
	}
	if c.transactor == nil {
		return halt("the driver has no transactions, which exactly-once needs")
	}
	return c.Retry(ctx, "settle a transaction", func() error { return c.transactor.Abort(ctx) })
}

// CutOptions returns how the next round's cuts are to be made.
func (c *Committer) CutOptions() core.CutOptions {
	options := core.CutOptions{MetadataLimit: c.metadataLimit}
	if c.ExactlyOnce {
		options.Series = c.random.Uint64() | 1
	}
	return options
}

// Commit writes cuts, applies them to their copies, and leaves the outcome in each part. While an epoch is still the
// owner and its cut has surely not been committed, it tries again, so that no handler need be cancelled. It returns an
// error only if that is fatal or ctx has ended.
func (c *Committer) Commit(ctx context.Context, parts []*Part) error {
	r := &round{Committer: c, parts: slices.Clone(parts), began: c.Clock.Now()}
	err := c.Retry(ctx, "commit", func() error { return r.try(ctx) })
	for _, p := range r.parts {
		if p.Err = err; err == nil && p.Copy != nil {
			p.Err = p.Copy.complete(p.Cut.Writes, max(p.changelogEnd, p.Copy.checkpoint.GetOffset()), r.began)
		}
	}
	return err
}

// round is the parts that are still to be committed.
type round struct {
	*Committer
	parts []*Part
	began time.Time
	// At least once, what is acknowledged is not sent again.
	outputsSent, stateSent bool
}

// drop takes parts out of the round, and reports whether there were any.
func (r *round) drop(outcome error, which func(*Part) bool) bool {
	before := len(r.parts)
	r.parts = slices.DeleteFunc(r.parts, func(p *Part) bool {
		if !which(p) {
			return false
		}
		p.Err = outcome
		return true
	})
	return len(r.parts) < before
}

func (r *round) dropAll(outcome error) { r.drop(outcome, func(*Part) bool { return true }) }

func (r *round) dropDisowned() bool {
	return r.drop(ErrNotOwner, func(p *Part) bool { return !p.Owned() })
}

func (r *round) try(ctx context.Context) error {
	for r.dropDisowned(); len(r.parts) > 0; r.dropDisowned() {
		var err error
		if r.ExactlyOnce {
			err = r.transact(ctx)
		} else {
			err = r.inOrder(ctx)
		}
		refused, isRefused := errors.AsType[*kafka.RefusedError](err)
		switch {
		case errors.Is(err, ErrNotOwner):
		case isRefused:
			if err := r.blame(ctx, refused); err != nil {
				return err
			}
		case errors.Is(err, kafka.ErrMetadataTooLarge):
			if r.metadataLimit /= 2; r.metadataLimit < minMetadataLimit {
				return halt("raise the brokers' offset.metadata.max.bytes to at least %d: %w", minMetadataLimit, err)
			}
			r.dropAll(err)
		default:
			return err
		}
	}
	return nil
}

// inOrder commits at least once. Outputs come first, so that no state is ahead of them, and the offsets last.
func (r *round) inOrder(ctx context.Context) error {
	if !r.outputsSent {
		if err := r.produce(ctx, r.appendOutputs); err != nil {
			return err
		}
		r.outputsSent = true
	}
	if r.dropDisowned(); !r.stateSent {
		if err := r.produce(ctx, r.appendState); err != nil {
			return err
		}
		r.stateSent = true
	}
	return r.commitPositions(ctx, r.Client.Commit)
}

// transact commits exactly once. It leaves no transaction open, unless ctx ends or the error is fatal.
func (r *round) transact(ctx context.Context) error {
	err := r.transactor.Begin(ctx)
	if err == nil {
		err = r.produce(ctx, r.appendOutputs, r.appendState, r.appendPositions)
	}
	if err == nil {
		err = r.commitPositions(ctx, r.transactor.CommitInTransaction)
	}
	if err == nil {
		if err = r.transactor.End(ctx); err == nil {
			return nil
		}
		// Only the broker knows now whether the cuts were committed, so each partition recovers from there.
		r.dropAll(fmt.Errorf("the outcome of a transaction is unknown: %w", err))
	}
	if Fatal(err) {
		return err
	}
	if err := r.Settle(ctx); err != nil {
		return err
	}
	return err
}

// commitPositions rides out a rebalance that the member's partitions stay through.
func (r *round) commitPositions(ctx context.Context, send func(context.Context, kafka.Generation, []kafka.Commit) error) error {
	const patience = 5 * time.Second
	for began, delay := r.Clock.Now(), time.Millisecond; ; delay = min(2*delay, 20*time.Millisecond) {
		generation := r.Client.Generation()
		if r.dropDisowned() || len(r.parts) == 0 {
			return ErrNotOwner
		}
		commits, err := r.commits()
		if err != nil {
			return err
		}
		err = send(ctx, generation, commits)
		if !errors.Is(err, kafka.ErrStaleGeneration) || r.Clock.Now().Sub(began) > patience {
			return err
		}
		if err := r.Clock.Sleep(ctx, delay); err != nil {
			return err
		}
	}
}
