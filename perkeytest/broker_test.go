package perkeytest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/perkeytest"
	"github.com/perkey/perkey/router"
)

func TestBrokerStartsOnLoopbackWithItsTopics(t *testing.T) {
	t.Parallel()
	broker, err := perkeytest.StartBroker(perkeytest.Topics{"in": 3, "out": 1})
	require.NoError(t, err)
	defer func() { require.NoError(t, broker.Close()) }()
	require.Regexp(t, `^127\.0\.0\.1:\d+$`, broker.Address())

	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Address()))
	require.NoError(t, err)
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(t.Context())
	require.NoError(t, err)
	require.Len(t, topics["in"].Partitions, 3)
	require.Len(t, topics["out"].Partitions, 1)
}

func TestBrokerRefusesATopicWithoutPartitions(t *testing.T) {
	t.Parallel()
	_, err := perkeytest.StartBroker(perkeytest.Topics{"in": 0})
	require.ErrorContains(t, err, `topic "in" needs at least one partition`)
}

func TestConsumeReturnsWhatProduceWrote(t *testing.T) {
	t.Parallel()
	broker, err := perkeytest.StartBroker(perkeytest.Topics{"in": 5})
	require.NoError(t, err)
	defer func() { require.NoError(t, broker.Close()) }()
	want := record{
		Key: "k", NullValue: true, Headers: actors.Headers{{Key: "h", Value: []byte("1")}},
		Timestamp: time.UnixMilli(1000).UTC(), Topic: "in", Partition: router.Java([]byte("k"), 5),
	}
	require.NoError(t, perkeytest.Produce(t.Context(), broker, "in", text, text, want))
	got, err := perkeytest.Consume(t.Context(), broker, "in", text, text, 1)
	require.NoError(t, err)
	require.Equal(t, []record{want}, got)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = perkeytest.Consume(ctx, broker, "in", text, text, 2)
	require.ErrorIs(t, err, context.Canceled)
}
