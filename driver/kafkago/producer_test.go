package kafkago

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/perkey/perkey/internal/kafka"
)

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
