package perkeytest_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey/perkeytest"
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
