package solo

import (
	"time"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/bench/internal/lab"
)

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
		b.runUntil(meter, perkey.BufferBytes(budget), perkey.Concurrency(keys+1), perkey.GracePeriod(0),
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
