package admin

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey/internal/commit"
	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/router"
)

// Sender streams records to a topic, in order and in bounded memory.
type Sender struct {
	client       *kgo.Client
	acknowledged atomic.Int64
	failure      atomic.Pointer[error]
}

// NewSender returns a sender, for the caller to close. Records with a null key go to any partition.
func (c *Cluster) NewSender(topic kafka.Topic, partitioner router.Partitioner) (*Sender, error) {
	place := func(key []byte, partitions int) int { return int(partitioner(key, int32(partitions))) }
	client, err := c.NewClient(
		kgo.DefaultProduceTopic(topic.Name), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(place)),
		kgo.ProducerBatchMaxBytes(int32(min(max(commit.MaxMessageBytes(topic), 512), 64<<20))),
		kgo.MaxBufferedBytes(64<<20), kgo.RecordDeliveryTimeout(time.Minute),
	)
	return &Sender{client: client}, err
}

// Send keeps the message's bytes. Its error may be that of an earlier message.
func (s *Sender) Send(ctx context.Context, m kafka.Message) error {
	if err := s.err(ctx); err != nil {
		return err
	}
	record := &kgo.Record{Key: m.Key, Value: m.Value}
	for _, h := range m.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader(h))
	}
	s.client.Produce(ctx, record, s.settle)
	return nil
}

func (s *Sender) settle(_ *kgo.Record, err error) {
	if err == nil {
		s.acknowledged.Add(1)
	} else {
		s.failure.CompareAndSwap(nil, new(err))
	}
}

func (s *Sender) err(ctx context.Context) error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return ctx.Err()
}

// Flush waits for the outcome of all that was sent.
func (s *Sender) Flush(ctx context.Context) error {
	if err := s.client.Flush(ctx); err != nil {
		return err
	}
	return s.err(ctx)
}

// Acknowledged counts the records that the brokers have taken.
func (s *Sender) Acknowledged() int64 { return s.acknowledged.Load() }

// Close gives up on whatever has not been flushed.
func (s *Sender) Close() { s.client.Close() }
