//go:build kafka

package franz_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey/driver/franz"
	"github.com/perkey/perkey/internal/drivertest"
	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/kafkarig"
)

func TestKafkaConformance(t *testing.T) {
	t.Parallel()
	drivertest.Run(t, franz.Driver(), kafkarig.Brokers(t))
}

// These need a broker with settings of their own.
func TestKafkaWithACLsAndExpiringProducers(t *testing.T) {
	t.Parallel()
	cluster := kafkarig.New(t, kafkarig.Options{
		Users: map[string]string{"alice": "secret"},
		Properties: map[string]string{
			"transactional.id.expiration.ms":                             "3000",
			"transaction.remove.expired.transaction.cleanup.interval.ms": "200",
		},
	})
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	tp := kafka.TopicPartition{Topic: "t"}
	open := func(t *testing.T, config kafka.Config) kafka.Client {
		t.Helper()
		config.Group, config.Topics = "g", []string{"t"}
		client, err := franz.Driver().Open(config)
		require.NoError(t, err)
		t.Cleanup(client.Close)
		return client
	}
	require.NoError(t, open(t, kafka.Config{Brokers: cluster.AdminBrokers()}).CreateTopic(ctx, "t", 1, -1, nil))

	for name, password := range map[string]string{"a wrong password is denied": "wrong", "no ACL is denied": "secret"} {
		t.Run(name, func(t *testing.T) {
			login := &kafka.SASL{Mechanism: kafka.Plain, User: "alice", Password: password}
			client := open(t, kafka.Config{Brokers: cluster.Brokers(), SASL: login, TransactionalID: "a"})
			_, err := client.Topic(ctx, "t")
			require.ErrorIs(t, err, kafka.ErrDenied)
			_, err = client.Committed(ctx, []kafka.TopicPartition{tp}, true)
			require.ErrorIs(t, err, kafka.ErrDenied)
			require.ErrorIs(t, client.Join(ctx, bystander{}, bystander{}), kafka.ErrDenied)
			require.ErrorIs(t, client.(kafka.Transactor).Begin(ctx), kafka.ErrDenied)
			reader, err := client.NewReader()
			require.NoError(t, err)
			defer reader.Close()
			reader.Assign(map[kafka.TopicPartition]int64{tp: 0})
			require.ErrorIs(t, reader.Poll(ctx)[0].Err, kafka.ErrDenied)
		})
	}

	t.Run("an expired producer ID is replaced", func(t *testing.T) {
		client := open(t, kafka.Config{Brokers: cluster.AdminBrokers(), TransactionalID: "a"})
		join(t, client)
		require.NoError(t, transact(ctx, client, tp, 1))
		plain, err := kgo.NewClient(kgo.SeedBrokers(cluster.AdminBrokers()...))
		require.NoError(t, err)
		defer plain.Close()
		require.Eventually(t, func() bool {
			described, err := kadm.NewClient(plain).DescribeTransactions(ctx, "a")
			return err == nil && errors.Is(described["a"].Err, kerr.TransactionalIDNotFound)
		}, time.Minute, 100*time.Millisecond)

		err = transact(ctx, client, tp, 2)
		require.Error(t, err)
		require.False(t, kafka.Fatal(err))
		require.NotErrorAs(t, err, new(*kafka.RefusedError))
		require.NoError(t, client.(kafka.Transactor).Abort(ctx))
		require.NoError(t, transact(ctx, client, tp, 3))
		commits, err := client.Committed(ctx, []kafka.TopicPartition{tp}, true)
		require.NoError(t, err)
		require.EqualValues(t, 3, commits[tp].Offset)
	})
}
