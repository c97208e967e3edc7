package franz

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey/internal/kafka"
)

// producer writes through a franz-go client that it throws away after any failure. Nothing else stops that client from
// retrying what is in flight, and a new one knows nothing stale about topics or its producer ID.
type producer struct {
	dialer *dialer
	group  *group
	limits *limits
	txn    transaction

	mu   sync.Mutex // Close comes from another goroutine
	conn *conn
}

func newProducer(d *dialer, a *admin, g *group) *producer {
	return &producer{dialer: d, group: g, limits: &limits{admin: a, bytes: map[string]int{}}}
}

func (p *producer) connect() (c *conn, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conn == nil {
		p.conn, err = p.dialer.open(append(p.dialer.producerOptions(), kgo.ProducerBatchMaxBytesFn(p.limits.batch))...)
	}
	return p.conn, err
}

func (p *producer) discard() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conn != nil {
		p.conn.close()
		p.conn = nil
	}
}

func (p *producer) Produce(ctx context.Context, messages []kafka.Message) (map[kafka.TopicPartition]int64, error) {
	if p.dialer.TransactionalID != "" {
		if err := p.txn.usable(); err != nil {
			return nil, err
		}
	}
	if len(messages) == 0 {
		return map[kafka.TopicPartition]int64{}, nil
	}
	ends, err := p.produce(ctx, messages)
	if err != nil {
		p.spoil()
		return nil, err
	}
	p.txn.produced = true
	return ends, nil
}

var errLimitRaised = errors.New("a topic's size limit was raised during the transaction; abort it and try again")

func (p *producer) produce(ctx context.Context, messages []kafka.Message) (map[kafka.TopicPartition]int64, error) {
	raised, err := p.limits.admit(ctx, messages)
	if err != nil {
		return nil, err
	}
	if raised {
		// A franz-go client asks for each topic's limit once.
		if p.txn.open {
			return nil, errLimitRaised
		}
		p.discard()
	}
	c, err := p.connect()
	if err != nil {
		return nil, err
	}
	ctx, stop := c.watch(ctx)
	defer stop(nil)
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	acks := &receipts{waiting: len(messages), ends: map[kafka.TopicPartition]int64{}, done: make(chan struct{}), stop: stop}
	promise, records := acks.receive, toRecords(messages)
	for i := range records {
		// Were a record's own context to end, it could fail alone and leave a gap before those that follow.
		c.Produce(context.Background(), &records[i], promise) //nolint:contextcheck // See above.
	}
	// Nothing is sent before the flush, so a record that has failed already keeps all the others back.
	if ctx.Err() == nil && c.Flush(ctx) == nil {
		select {
		case <-acks.done:
			return acks.ends, nil
		case <-ctx.Done():
		}
	}
	return nil, p.failure(context.Cause(ctx), messages)
}

func (p *producer) failure(err error, messages []kafka.Message) error {
	failed, ok := errors.AsType[*partitionError](err)
	if !ok {
		return explain("producing to topic", messages[0].Topic, err)
	}
	if isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge) {
		if culprit := p.limits.lower(failed.Topic, messages); culprit != nil {
			return &kafka.RefusedError{TopicPartition: culprit.TopicPartition, Cause: failed.error}
		}
	}
	if isAny(err, kerr.InvalidRecord, kerr.InvalidTimestamp) {
		return &kafka.RefusedError{TopicPartition: failed.TopicPartition, Cause: failed.error}
	}
	if isAny(err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID) {
		p.limits.forget(failed.Topic) // The next call describes the topic, and so learns whether it is gone.
	}
	return explain("producing to partition", failed.String(), failed.error)
}

func toRecords(messages []kafka.Message) []kgo.Record {
	var count int
	for i := range messages {
		count += len(messages[i].Headers)
	}
	records, headers, now := make([]kgo.Record, len(messages)), make([]kgo.RecordHeader, 0, count), time.Now()
	for i := range messages {
		m, r := &messages[i], &records[i]
		r.Topic, r.Partition, r.Key, r.Value, r.Timestamp = m.Topic, m.Partition, m.Key, m.Value, now
		for _, h := range m.Headers {
			headers = append(headers, kgo.RecordHeader(h))
		}
		r.Headers = slices.Clip(headers[len(headers)-len(m.Headers):])
	}
	return records
}

// receipts gathers the promises of one call, which franz-go keeps one at a time and in order per partition.
type receipts struct {
	waiting int
	last    *kgo.Record
	ends    map[kafka.TopicPartition]int64
	done    chan struct{}           // closed once every record is written
	stop    context.CancelCauseFunc // called with a *partitionError if one is not
}

type partitionError struct {
	error
	kafka.TopicPartition
}

func (e *partitionError) Unwrap() error { return e.error }

var errNoOffset = errors.New("the broker did not say at which offset it wrote a record")

func (a *receipts) receive(r *kgo.Record, err error) {
	if err == nil && r.Offset < 0 {
		err = errNoOffset
	}
	if err != nil {
		a.stop(&partitionError{err, partitionOf(r)})
		return
	}
	if a.last != nil && partitionOf(a.last) != partitionOf(r) {
		a.ends[partitionOf(a.last)] = a.last.Offset + 1
	}
	a.last = r
	if a.waiting--; a.waiting == 0 {
		a.ends[partitionOf(r)] = r.Offset + 1
		close(a.done)
	}
}

func partitionOf(r *kgo.Record) kafka.TopicPartition {
	return kafka.TopicPartition{Topic: r.Topic, Partition: r.Partition}
}
