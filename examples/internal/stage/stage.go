// Package stage is what the examples need to run with no set-up: an embedded broker, records to feed it, and printing.
// An application needs none of it. It panics on any error, so that the examples need not check.
package stage

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/perkeytest"
)

// Stage is a broker that lasts for one example.
type Stage struct {
	// Ctx ends if the example takes far too long.
	Ctx     context.Context
	Brokers string

	client   *kgo.Client
	cleanups []func()
}

// Check panics unless err is nil.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Must is Check for a call that also returns a value.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// Open starts a broker whose topics have one partition each.
func Open(topics ...string) *Stage {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	partitions := perkeytest.Topics{}
	for _, topic := range topics {
		partitions[topic] = 1
	}
	broker := Must(perkeytest.StartBroker(partitions))
	client := Must(kgo.NewClient(kgo.SeedBrokers(broker.Address()), kgo.ProducerLinger(0)))
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	return &Stage{
		Ctx: ctx, Brokers: broker.Address(), client: client,
		cleanups: []func(){cancel, func() { Check(broker.Close()) }, client.Close},
	}
}

// Close stops the apps, and then the broker.
func (s *Stage) Close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// Start calls run, such as an app's Run, until stop or Close is called.
func (s *Stage) Start(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(s.Ctx)
	var running sync.WaitGroup
	running.Go(func() { Check(run(ctx)) })
	stop = func() {
		cancel()
		running.Wait()
	}
	s.cleanups = append(s.cleanups, stop)
	return stop
}

// Send writes "key=value" pairs to a topic.
func (s *Stage) Send(topic string, pairs ...string) { s.SendWith(topic, nil, pairs...) }

// SendWith is Send with headers.
func (s *Stage) SendWith(topic string, headers map[string]string, pairs ...string) {
	records := make([]*kgo.Record, len(pairs))
	for i, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		records[i] = &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}
		for name, value := range headers {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
	}
	Check(s.client.ProduceSync(s.Ctx, records...).FirstErr())
}

// Read waits for a topic's first n committed records. It sorts them by key, since only each key's order is certain.
func (s *Stage) Read(topic string, n int) (records []*kgo.Record) {
	client := Must(kgo.NewClient(kgo.SeedBrokers(s.Brokers), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond)))
	defer client.Close()
	for len(records) < n {
		fetches := client.PollRecords(s.Ctx, n-len(records))
		Check(fetches.Err())
		records = append(records, fetches.Records()...)
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return slices.Compare(a.Key, b.Key) })
	return records
}

// Print prints what Read returns, with the headers of these names.
func (s *Stage) Print(topic string, n int, headers ...string) {
	for _, r := range s.Read(topic, n) {
		fmt.Printf("%s: %s %s", topic, r.Key, r.Value)
		for _, h := range r.Headers {
			if slices.Contains(headers, h.Key) {
				fmt.Printf(" [%s: %s]", h.Key, h.Value)
			}
		}
		fmt.Println()
	}
}

// PrintLast prints each key's last value among what Read returns.
func (s *Stage) PrintLast(topic string, n int) {
	last := map[string][]byte{}
	for _, r := range s.Read(topic, n) {
		last[string(r.Key)] = r.Value
	}
	for _, key := range slices.Sorted(maps.Keys(last)) {
		fmt.Printf("%s %s\n", key, last[key])
	}
}

// Await waits until a condition holds.
func (s *Stage) Await(condition func() bool) {
	for ; !condition(); time.Sleep(10 * time.Millisecond) {
		Check(s.Ctx.Err())
	}
}

// AwaitFinished waits until an app has finished n records.
func (s *Stage) AwaitFinished(app *perkey.App, n int64) {
	s.Await(func() bool { return Must(app.Status(s.Ctx)).Finished >= n })
}
