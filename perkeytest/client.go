package perkeytest

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/internal/kafka"
)

// Produce writes records to a broker's topic, as [Topic.Write] does to a kit's. It places keys as Java's producer does.
func Produce[K, V any](
	ctx context.Context, b *Broker, topic string, keys codec.Codec[K], values codec.Codec[V],
	records ...actors.Record[K, V],
) error {
	var batch []*kgo.Record
	for _, r := range records {
		raw, err := format[K, V]{keys, values}.encode(r, time.Now())
		if err != nil {
			return fmt.Errorf("perkeytest: %w", err)
		}
		record := &kgo.Record{Topic: topic, Key: raw.Key, Value: raw.Value, Timestamp: time.UnixMilli(raw.Timestamp)}
		for _, h := range raw.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader(h))
		}
		batch = append(batch, record)
	}
	if err := b.client.ProduceSync(ctx, batch...).FirstErr(); err != nil {
		return fmt.Errorf("perkeytest: writing to %q: %w", topic, err)
	}
	return nil
}

// Consume reads a broker's topic from its start until it has n committed records, in order within each partition. If
// ctx ends first, it returns those that it has, and an error.
func Consume[K, V any](
	ctx context.Context, b *Broker, topic string, keys codec.Codec[K], values codec.Codec[V], n int,
) (records []actors.Record[K, V], err error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Address()), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return nil, fmt.Errorf("perkeytest: %w", err)
	}
	defer client.Close()
	for len(records) < n {
		fetches := client.PollRecords(ctx, n-len(records))
		for fetched := range fetches.RecordsAll() {
			raw := kafka.Record{
				Key: fetched.Key, Value: fetched.Value, Offset: fetched.Offset, Timestamp: fetched.Timestamp.UnixMilli(),
			}
			for _, h := range fetched.Headers {
				raw.Headers = append(raw.Headers, kafka.Header(h))
			}
			r, err := format[K, V]{keys, values}.decode(topic, fetched.Partition, raw)
			if err != nil {
				return records, fmt.Errorf("perkeytest: %w", err)
			}
			records = append(records, r)
		}
		if err := fetches.Err(); err != nil {
			return records, fmt.Errorf("perkeytest: read %d of %d records of %q: %w", len(records), n, topic, err)
		}
	}
	return records, nil
}
