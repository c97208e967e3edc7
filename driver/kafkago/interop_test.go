package kafkago

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey/internal/kafka"
)

func TestOnEmbeddedBroker(t *testing.T) { testOn(t, fake(t).ListenAddrs()) }

// testOn tests what is particular to this driver and depends on the broker.
func testOn(t *testing.T, brokers []string) {
	for name, test := range map[string]func(*testing.T, []string){
		"SharesAGroupThatAReaderLeads":   func(t *testing.T, b []string) { shareGroup(t, b, true) },
		"LeadsAGroupThatHasAReader":      func(t *testing.T, b []string) { shareGroup(t, b, false) },
		"ALostReplyRepeatsNoRecord":      lostReplyRepeatsNoRecord,
		"AStragglerCannotLandOutOfOrder": stragglerCannotLandOutOfOrder,
		"BatchesShrinkToALoweredLimit":   batchesShrinkToALoweredLimit,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, brokers)
		})
	}
}

// owner is a Listener that keeps the partition numbers that it owns.
type owner struct{ partitions atomic.Pointer[[]int] }

func (o *owner) Assigned(tps []kafka.TopicPartition) {
	var numbers []int
	for _, tp := range tps {
		numbers = append(numbers, int(tp.Partition))
	}
	o.partitions.Store(&numbers)
}
func (o *owner) Revoked([]kafka.TopicPartition) { o.partitions.Store(nil) }
func (o *owner) Lost([]kafka.TopicPartition)    { o.partitions.Store(nil) }

func (o *owner) owned() []int {
	if numbers := o.partitions.Load(); numbers != nil {
		return *numbers
	}
	return nil
}

func admin(t *testing.T, brokers []string) *kadm.Client {
	c, err := kadm.NewOptClient(kgo.SeedBrokers(brokers...))
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

// shareGroup runs a member beside kafka.ConsumerGroup, which is what a Reader joins with.
func shareGroup(t *testing.T, brokers []string, readerLeads bool) {
	_, tp := newLog(t, kafka.Config{Brokers: brokers}, 4, nil)
	group := "kafkago-" + rand.Text()
	c := open(t, FromReaderConfig(kafkago.ReaderConfig{Brokers: brokers, PartitionWatchInterval: 200 * time.Millisecond}),
		kafka.Config{Group: group, Topics: []string{tp.Topic}})
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	var ours, theirs owner
	first := func() { running.Go(func() { assert.NoError(t, c.Join(ctx, &ours, nil)) }) }
	second := func() {
		reader, err := kafkago.NewConsumerGroup(kafkago.ConsumerGroupConfig{
			ID: group, Brokers: brokers, Topics: []string{tp.Topic},
			HeartbeatInterval: 100 * time.Millisecond, JoinGroupBackoff: 100 * time.Millisecond,
		})
		require.NoError(t, err)
		running.Go(func() {
			for ctx.Err() == nil {
				if generation, err := reader.Next(ctx); err == nil {
					var numbers []int
					for _, assignment := range generation.Assignments[tp.Topic] {
						numbers = append(numbers, assignment.ID)
					}
					theirs.partitions.Store(&numbers)
				}
			}
			assert.NoError(t, reader.Close())
		})
	}
	if readerLeads {
		first, second = second, first
	}
	settles := func(want []int, shared bool) {
		t.Helper()
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			a, b := ours.owned(), theirs.owned()
			assert.ElementsMatch(t, want, slices.Concat(a, b))
			assert.Equal(t, shared, len(a) == len(b))
		}, patient, tick)
	}
	first()
	settles([]int{0, 1, 2, 3}, false)
	second()
	settles([]int{0, 1, 2, 3}, true)
	_, err := admin(t, brokers).UpdatePartitions(ctx, 6, tp.Topic)
	require.NoError(t, err)
	settles([]int{0, 1, 2, 3, 4, 5}, true)
}

// tapped is a connection whose writes go through a function.
type tapped struct {
	net.Conn
	write func(net.Conn, []byte) (int, error)
}

func (c tapped) Write(b []byte) (int, error) { return c.write(c.Conn, b) }

// tap returns a client that hands intercept the first request that holds a text, instead of sending it.
func tap(t *testing.T, brokers []string, text string, intercept func(net.Conn, []byte)) kafka.Client {
	var done atomic.Bool
	write := func(c net.Conn, b []byte) (int, error) {
		if strings.Contains(string(b), text) && done.CompareAndSwap(false, true) {
			intercept(c, slices.Clone(b))
			return 0, errors.New("connection lost")
		}
		return c.Write(b)
	}
	dialer := &kafkago.Dialer{DialFunc: func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := new(net.Dialer).DialContext(ctx, network, address)
		return tapped{c, write}, err
	}}
	return open(t, Driver(dialer), kafka.Config{Brokers: brokers})
}

// deliver sends a request on a connection of its own, and waits until the broker has dealt with it.
func deliver(address net.Addr, request []byte) error {
	c, err := net.Dial("tcp", address.String())
	if err != nil {
		return err
	}
	_, writeErr := c.Write(request)
	_, readErr := c.Read(make([]byte, 1))
	return errors.Join(writeErr, readErr, c.Close())
}

func lostReplyRepeatsNoRecord(t *testing.T, brokers []string) {
	_, tp := newLog(t, kafka.Config{Brokers: brokers}, 1, nil)
	delivered := errors.New("not intercepted")
	c := tap(t, brokers, "second", func(c net.Conn, request []byte) { delivered = deliver(c.RemoteAddr(), request) })
	for i, value := range []string{"first", "second", "third"} {
		ends, err := c.Produce(deadline(t), []kafka.Message{{TopicPartition: tp, Value: []byte(value)}})
		require.NoError(t, err)
		assert.EqualValues(t, i+1, ends[tp])
	}
	require.NoError(t, delivered)
	assert.Equal(t, []string{"first", "second", "third"}, valuesOf(readAll(t, c, tp)))
}

func stragglerCannotLandOutOfOrder(t *testing.T, brokers []string) {
	_, tp := newLog(t, kafka.Config{Brokers: brokers}, 1, nil)
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var arrive func() error
	c := tap(t, brokers, "straggler", func(c net.Conn, request []byte) {
		arrive = func() error { return deliver(c.RemoteAddr(), request) }
		giveUp()
	})
	require.NoError(t, write(ctx, c, tp, "first"))
	require.ErrorIs(t, write(ctx, c, tp, "straggler"), context.Canceled)
	require.NoError(t, write(deadline(t), c, tp, "newer"))
	require.NoError(t, arrive())
	assert.Equal(t, []string{"first", "newer"}, valuesOf(readAll(t, c, tp)))
}

func batchesShrinkToALoweredLimit(t *testing.T, brokers []string) {
	c, tp := newLog(t, kafka.Config{Brokers: brokers}, 1, nil)
	values := []string{"first"}
	require.NoError(t, write(deadline(t), c, tp, values...))
	_, err := admin(t, brokers).AlterTopicConfigs(deadline(t),
		[]kadm.AlterConfig{{Name: "max.message.bytes", Value: new("2000")}}, tp.Topic)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		topic, err := c.Topic(t.Context(), tp.Topic)
		return err == nil && topic.Configs["max.message.bytes"] == "2000"
	}, patient, tick)

	for i := range 50 {
		values = append(values, strconv.Itoa(i)+strings.Repeat("x", 500))
	}
	require.NoError(t, write(deadline(t), c, tp, values[1:]...))
	assert.Equal(t, values, valuesOf(readAll(t, c, tp)))
}
