package franz

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/perkey/perkey/internal/kafka"
)

const stretchBytes = 1 << 20

func (a *admin) Fetch(ctx context.Context, tp kafka.TopicPartition, offset int64) (kafka.Batch, error) {
	batch := kafka.Batch{TopicPartition: tp, Next: offset}
	err := a.askLeader(ctx, tp, func(leader kmsg.Requestor, epoch int32) error {
		raw, err := fetchStretch(ctx, leader, tp, epoch, offset)
		if err != nil {
			return err
		}
		decoded, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
			Topic: tp.Topic, Partition: tp.Partition, Offset: offset, IsolationLevel: kgo.ReadCommitted(),
			Pools: []kgo.Pool{&a.pool},
		}, raw, a.decompressor, nil)
		defer recycle(decoded.Records)
		if decoded.Err != nil {
			return decoded.Err
		}
		batch.Records, batch.Next = new(arena).convert(decoded.Records), next
		return nil
	})
	batch.Err = explain("partition", tp.String(), err)
	return batch, batch.Err
}

func fetchStretch(
	ctx context.Context, leader kmsg.Requestor, tp kafka.TopicPartition, epoch int32, offset int64,
) (*kmsg.FetchResponseTopicPartition, error) {
	const readCommitted = 1
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.CurrentLeaderEpoch = tp.Partition, epoch
	partition.FetchOffset, partition.PartitionMaxBytes = offset, stretchBytes
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes, req.IsolationLevel = stretchBytes, readCommitted
	req.Topics = []kmsg.FetchRequestTopic{{Topic: tp.Topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	resp, err := req.RequestWith(ctx, leader)
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return nil, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return nil, errIncomplete
	}
	return &resp.Topics[0].Partitions[0], nil
}

// arena holds converted records. Keys and values stay in the buffers that they were fetched into.
type arena struct {
	records []kafka.Record
	headers []kafka.Header
}

// convert leaves out transaction markers.
func (a *arena) convert(fetched []*kgo.Record) []kafka.Record {
	a.records = slices.Grow(a.records, len(fetched))
	first := len(a.records)
	for _, r := range fetched {
		if r.Attrs.IsControl() {
			continue
		}
		var headers []kafka.Header
		if len(r.Headers) > 0 {
			for _, h := range r.Headers {
				a.headers = append(a.headers, kafka.Header(h))
			}
			headers = slices.Clip(a.headers[len(a.headers)-len(r.Headers):])
		}
		a.records = append(a.records, kafka.Record{
			Key: r.Key, Value: r.Value, Headers: headers, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(),
		})
	}
	return slices.Clip(a.records[first:])
}

// reset makes room for reuse, and lets go of the fetch buffers.
func (a *arena) reset() {
	clear(a.records)
	clear(a.headers)
	a.records, a.headers = a.records[:0], a.headers[:0]
}
