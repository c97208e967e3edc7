package main

import (
	"runtime"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/bench/internal/lab"
	"github.com/perkey/perkey/codec"
)

const valueBytes = 100

type record = actors.Record[[]byte, []byte]

func input(topic string, handle func(actors.Context, record) error, uses ...actors.Resource) perkey.Option {
	return perkey.Input(topic, codec.Bytes(), codec.Bytes(), actors.Func(handle).Uses(uses...))
}

// filled returns a topic of one partition, whose records take the keys in turn. With no keys, each has its own.
func (b *bench) filled(records, keys int) string {
	topic := b.Topic(1)
	if keys == 0 {
		keys = records
	}
	b.Fill(topic, records, func(i int) ([]byte, []byte) { return lab.Key(i % keys), lab.Noise(valueBytes) })
	return topic
}

// bare times a bare poll loop over a topic.
func (b *bench) bare(topic string, records int) (rate, allocations float64) {
	runtime.GC()
	meter := lab.NewMeter(records)
	b.Poll(b, topic, func(*kgo.Record) bool { return meter.Tick() })
	return meter.Wait(b.Lab)
}

// timed runs an app in a new group until a meter is done.
func (b *bench) timed(meter *lab.Meter, options ...perkey.Option) (rate, allocations float64) {
	runtime.GC()
	_, stop := b.Start(b.Name(), options...)
	defer stop()
	return meter.Wait(b.Lab)
}

func (b *bench) emptyHandler(keys int) {
	records := b.size(5_000_000)
	topic := b.filled(records, keys)
	b.bare(topic, records) // warms the broker up
	for range b.runs {
		bare, bareAllocations := b.bare(topic, records)
		meter := lab.NewMeter(records)
		rate, allocations := b.timed(meter, input(topic, func(actors.Context, record) error {
			meter.Tick()
			return nil
		}))
		b.note("bare franz-go loop, records/s", bare)
		b.note("perkey, records/s", rate)
		b.note("perkey / bare loop", rate/bare)
		b.note("allocations per record beyond the loop's", allocations-bareAllocations)
	}
}

func (b *bench) slowHandler() {
	const keys = 10_000
	for _, latency := range []time.Duration{100 * time.Millisecond, 10 * time.Millisecond} {
		limit := keys / latency.Seconds()
		records := b.size(int(min(8*limit, 2_000_000)))
		topic := b.filled(records, keys)
		for range b.runs {
			meter := lab.NewMeter(records)
			rate, _ := b.timed(meter, perkey.Concurrency(keys), input(topic, func(actors.Context, record) error {
				time.Sleep(latency)
				meter.Tick()
				return nil
			}))
			b.note(latency.String()+" handler, records/s", rate)
			b.note(latency.String()+" handler, share of keys / latency", rate/limit)
		}
	}
}

// stuckKey puts ten times the byte budget behind one key, among other keys that take 10 ms.
func (b *bench) stuckKey() {
	const budget, keys, every, stuckBytes = 16 << 20, 1000, 6, 1 << 10
	stuck := b.size(10 * budget / stuckBytes)
	topic, others := b.Topic(1), 0
	b.Fill(topic, stuck*every, func(i int) ([]byte, []byte) {
		if i%every == 0 {
			return []byte("stuck"), lab.Noise(stuckBytes)
		}
		others++
		return lab.Key(others % keys), lab.Noise(valueBytes)
	})
	measure := func(blocked bool) float64 {
		meter := lab.NewMeter(others)
		// From the first record, or the moment before the key is found out would not count.
		var began time.Time
		started := make(chan time.Time, 1)
		b.timed(meter, perkey.BufferBytes(budget), perkey.Concurrency(keys+1), perkey.GracePeriod(0),
			input(topic, func(ctx actors.Context, r record) error {
				if r.Offset == 0 {
					started <- time.Now()
				}
				if string(r.Key) != "stuck" {
					time.Sleep(10 * time.Millisecond)
					meter.Tick()
				} else if blocked {
					<-ctx.Done()
				}
				return ctx.Err()
			}))
		if b.Err() == nil {
			began = <-started
		}
		return float64(others) / meter.Ended().Sub(began).Seconds()
	}
	for range b.runs {
		free, blocked := measure(false), measure(true)
		b.note("other keys with none stuck, records/s", free)
		b.note("other keys with one stuck, records/s", blocked)
		b.note("stuck / not stuck", blocked/free)
	}
}
