package devbroker_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey/internal/devbroker"
)

func TestDataOutlivesTheBrokerAndHasOneWriter(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	options := devbroker.Options{Dir: t.TempDir(), AutoCreateTopics: true}
	first, err := devbroker.Start(options)
	require.NoError(t, err)
	require.True(t, strings.HasPrefix(first.Address(), "127.0.0.1:"))

	_, err = devbroker.Start(options)
	require.ErrorContains(t, err, "another broker is using")

	producer, err := kgo.NewClient(kgo.SeedBrokers(first.Address()), kgo.AllowAutoTopicCreation())
	require.NoError(t, err)
	require.NoError(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "kept", Value: []byte("v")}).FirstErr())
	producer.Close()
	require.NoError(t, first.Close())

	second, err := devbroker.Start(options)
	require.NoError(t, err)
	defer func() { require.NoError(t, second.Close()) }()
	consumer, err := kgo.NewClient(kgo.SeedBrokers(second.Address()), kgo.ConsumeTopics("kept"))
	require.NoError(t, err)
	defer consumer.Close()
	records := consumer.PollFetches(ctx).Records()
	require.Len(t, records, 1)
	require.Equal(t, "v", string(records[0].Value))
}
