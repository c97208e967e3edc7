package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/internal/testing/apptest"
)

func TestBacklogsInManyPartitionsDoNotEachTakeAFetchOfMemory(t *testing.T) {
	t.Parallel()
	const partitions, each, budget = 60, 500, 2 << 20
	s := apptest.Fake(t)
	topic, gate := s.Topic("in", partitions), s.Gate()
	producer := s.NewClient(kgo.ProducerBatchMaxBytes(2<<10), kgo.ProducerBatchCompression(kgo.NoCompression()))
	var records []*kgo.Record
	for i := range partitions * each {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(i / each), Key: fmt.Append(nil, i), Value: make([]byte, 200)})
	}
	require.NoError(t, producer.ProduceSync(t.Context(), records...).FirstErr())

	m := s.Start(perkey.BufferBytes(budget), perkey.Input(topic, codec.Bytes(), codec.Bytes(),
		actors.Func(func(ctx actors.Context, _ actors.Record[[]byte, []byte]) error { return gate.Pass(ctx) })))
	m.Await("every partition has been read", func() bool {
		all := m.Status().Partitions
		return len(all) == partitions && !slices.ContainsFunc(all, func(p perkey.PartitionStatus) bool {
			return len(p.Inputs) == 0 || p.Inputs[0].Unfinished == 0
		})
	})
	require.Less(t, m.Status().BufferedBytes, int64(3*budget))
	gate.Open()
	s.AwaitDrained(topic)
}
