package franz

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/wait"
)

// transaction tracks what franz-go does not. Left alone, franz-go would commit after a failed write, and for a
// transaction that holds only offsets it would report success without sending anything. The goroutine that uses the
// producer owns it.
type transaction struct {
	open bool
	// mustAbort says that the transaction has failed, so that only Abort may follow.
	mustAbort    bool
	produced     bool
	offsetsAdded bool // the coordinator knows that the group's offsets take part
	hasOffsets   bool // CommitInTransaction has succeeded
	// commitFailed says that the last CommitInTransaction failed. End refuses until another succeeds, so that output is
	// never committed without its offsets.
	commitFailed bool
	deadline     time.Time // zero until the first write
}

var (
	errNotTransactional = errors.New("the client has no transactional ID")
	errNotOpen          = errors.New("no transaction is open")
	errStillOpen        = errors.New("the last transaction was neither ended nor aborted")
	errMustAbort        = errors.New("the transaction has failed, and must be aborted")
	errNoRecords        = errors.New("a transaction cannot commit offsets without a record")
)

func (t transaction) usable() error {
	switch {
	case t.mustAbort:
		return errMustAbort
	case !t.open:
		return errNotOpen
	}
	return nil
}

// markFailed discards the franz-go client, and marks an open transaction as one that must be aborted.
func (p *producer) markFailed() {
	p.txn.mustAbort, p.committedOffsets = p.txn.open, false
	p.discard()
}

func (p *producer) wrapError(err error) error {
	return wrapError("transactional ID", p.dialer.TransactionalID, err)
}

// initProducerID returns a client that has a producer ID. Getting the ID fences any earlier holder of the transactional
// ID, and makes the coordinator finish that holder's transaction.
func (p *producer) initProducerID(ctx context.Context) (c *conn, id int64, epoch int16, err error) {
	if p.dialer.TransactionalID == "" {
		return nil, 0, 0, errNotTransactional
	}
	if !p.hasTransactions {
		if err := p.admin.checkTransactions(ctx, p.dialer.TransactionalID); err != nil {
			return nil, 0, 0, noTransactions(err)
		}
		p.hasTransactions = true
	}
	c, err = p.connect()
	if err != nil {
		return nil, 0, 0, err
	}
	err = retryRequest(ctx, func() (err error) {
		id, epoch, err = c.ProducerID(ctx)
		return err
	})
	if err != nil {
		p.markFailed()
	}
	return c, id, epoch, noTransactions(err)
}

func (p *producer) Begin(ctx context.Context) error {
	if p.txn.open {
		return p.wrapError(errStillOpen)
	}
	// Get the producer ID first, because BeginTransaction would fetch it without honouring ctx.
	c, _, _, err := p.initProducerID(ctx)
	if err != nil {
		return p.wrapError(err)
	}
	if err := c.BeginTransaction(); err != nil { //nolint:contextcheck // It takes none, and has its ID.
		p.discard()
		return p.wrapError(err)
	}
	p.txn = transaction{open: true}
	return nil
}

func (p *producer) CommitInTransaction(ctx context.Context, gen kafka.Generation, commits []kafka.Commit) error {
	if err := p.txn.usable(); err != nil || len(commits) == 0 {
		return p.wrapError(err)
	}
	p.txn.commitFailed = true
	_, id, epoch, err := p.initProducerID(ctx)
	if err == nil && !p.txn.offsetsAdded {
		p.txn.offsetsAdded = true
		err = p.addOffsetsToTxn(ctx, id, epoch)
	}
	if err != nil {
		p.markFailed()
		return p.wrapError(err)
	}
	err = p.group.commit(ctx, gen, commits, func() error { return p.commitOffsets(ctx, id, epoch, gen, commits) })
	if err != nil && !isAny(err, kafka.ErrStaleGeneration, kafka.ErrMetadataTooLarge, kafka.ErrCommitTooLarge) {
		p.markFailed() // The request may yet arrive, and must not land in a later transaction.
	}
	p.txn.commitFailed, p.txn.hasOffsets = err != nil, err == nil
	return err
}

func (p *producer) addOffsetsToTxn(ctx context.Context, id int64, epoch int16) error {
	return retryRequest(ctx, func() error { return p.tryAddOffsetsToTxn(ctx, id, epoch) })
}

func (p *producer) tryAddOffsetsToTxn(ctx context.Context, id int64, epoch int16) error {
	req := kmsg.NewPtrAddOffsetsToTxnRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = p.dialer.TransactionalID, id, epoch
	req.Group = p.dialer.Group
	resp, err := req.RequestWith(ctx, p.group.conn)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

// awaitLastTransaction comes before a transaction's first write, and waits until the coordinator has written the markers of the
// transaction before. That takes about a millisecond, but a broker that gets a write any sooner holds it for
// add.partitions.to.txn.retry.backoff.ms, which is 20 ms. AddOffsetsToTxn is refused at once instead, so it can be repeated at
// a quicker pace, and a producer that commits offsets has to send it anyway.
func (p *producer) awaitLastTransaction(ctx context.Context) error {
	if !p.committedOffsets || p.txn.produced || p.txn.offsetsAdded {
		return nil
	}
	_, id, epoch, err := p.initProducerID(ctx)
	if err != nil {
		return err
	}
	// Go's shortest sleep in an idle process is over a millisecond, so at first only the round trips set the pace.
	const eager, patience = 2 * time.Millisecond, 60 * time.Millisecond
	for began := time.Now(); ; {
		err = p.tryAddOffsetsToTxn(ctx, id, epoch)
		waited := time.Since(began)
		if !errors.Is(err, kerr.ConcurrentTransactions) || waited > patience || waited > eager && wait.Sleep(ctx, waited/2) != nil {
			break
		}
	}
	p.txn.offsetsAdded = err == nil
	if _, refused := errors.AsType[*kerr.Error](err); refused {
		return nil // The write or the commit will meet the same, and knows what to do about it.
	}
	return p.wrapError(cause(ctx, err))
}

func (p *producer) End(ctx context.Context) error {
	switch err := p.txn.usable(); {
	case err != nil:
		return p.wrapError(err)
	case p.txn.commitFailed:
		return p.wrapError(errMustAbort)
	case p.txn.offsetsAdded && !p.txn.produced:
		return p.wrapError(errNoRecords)
	}
	committedOffsets := p.txn.hasOffsets
	err := p.finish(ctx, kgo.TryCommit)
	p.committedOffsets = committedOffsets && err == nil
	return p.wrapError(err)
}

func (p *producer) finish(ctx context.Context, how kgo.TransactionEndTry) error {
	c, err := p.connect()
	if err == nil {
		ctx, stop := c.watch(ctx)
		defer stop(nil)
		err = cause(ctx, c.EndTransaction(ctx, how))
	}
	if err != nil {
		p.markFailed()
		return err
	}
	p.txn = transaction{}
	return nil
}

func (p *producer) Abort(ctx context.Context) error {
	if p.txn.usable() == nil && p.txn.produced && p.finish(ctx, kgo.TryAbort) == nil {
		return nil
	}
	if p.txn.open {
		p.markFailed()
	}
	if _, _, _, err := p.initProducerID(ctx); err != nil {
		return p.wrapError(err)
	}
	p.txn = transaction{}
	return nil
}
