package solo

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/bench/internal/lab"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/internal/wait"
)

func stamp(began time.Time) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(time.Since(began)))
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// slowKeysLatency measures, exactly-once, from sending a record until its output can be read committed.
func (b *bench) slowKeysLatency() {
	const keys, perSecond, warmUp = 10_000, 5_000, 2 * time.Second
	measure := func(slow time.Duration) time.Duration {
		in, outTopic := b.Topic(1), b.Topic(1)
		out := perkey.Output(outTopic, codec.Bytes(), codec.Bytes())
		app, stop := b.Start(b.Name(), perkey.ExactlyOnce(), perkey.Concurrency(keys), perkey.GracePeriod(0),
			counter(in, func(ctx actors.Context, r record, _ int64) error {
				if r.Offset%100 != 0 {
					return out.Emit(ctx, r.Key, r.Value)
				}
				return wait.Sleep(ctx, slow)
			}, out))
		defer stop()
		b.Await(app, 10*time.Millisecond, func(s perkey.Status) bool { return running(s) == 1 })

		began := time.Now()
		defer b.Go(func(ctx context.Context) {
			lab.Pace(ctx, perSecond, func(i int) { b.Send(in, lab.Key(i%keys), stamp(began)) })
		})()
		var latencies []time.Duration
		b.Poll(b, outTopic, func(r *kgo.Record) bool {
			if sent := time.Duration(binary.BigEndian.Uint64(r.Value)); sent > warmUp {
				latencies = append(latencies, time.Since(began)-sent)
			}
			return len(latencies) < b.size(4*perSecond)
		})
		return lab.Quantile(latencies, 0.99)
	}
	for range b.runs {
		without, with := measure(0), measure(5*time.Second)
		b.note("p99 with no slow key, ms", milliseconds(without))
		b.note("other keys' p99 with 1% taking 5 s, ms", milliseconds(with))
		b.note("with / without", float64(with)/float64(without))
	}
}

// pauses keeps the longest gaps between a partition's events: with the same member on both sides, and across a move.
type pauses struct {
	last [partitions]struct {
		at     time.Time
		member int64
	}
	stayed, moved time.Duration
	moves         int
}

const partitions = 6

func (p *pauses) see(partition int32, member int64) {
	last, now := &p.last[partition], time.Now()
	switch gap := now.Sub(last.at); {
	case last.at.IsZero():
	case last.member == member:
		p.stayed = max(p.stayed, gap)
	default:
		p.moved, p.moves = max(p.moved, gap), p.moves+1
	}
	last.at, last.member = now, member
}

// rollingRestart replaces three members that hold a million keys, one at a time and with no standby, under a steady
// load. A pause is a gap between a partition's outputs as a read-committed consumer sees them, so it is never less
// than one commit interval.
func (b *bench) rollingRestart() {
	const members, perSecond = 3, 3_000
	keys, group, in, outTopic := b.size(1_000_000), b.Name(), b.Topic(partitions), b.Topic(partitions)
	out := perkey.Output(outTopic, codec.Bytes(), codec.Int64())
	b.Fill(in, keys, func(i int) ([]byte, []byte) { return lab.Key(i), nil })

	loaded := lab.NewMeter(keys)
	var apps [members]*perkey.App
	var stops [members]func()
	start := func(slot int, id int64) {
		apps[slot], stops[slot] = b.Start(group, perkey.ExactlyOnce(), counter(in, func(ctx actors.Context, r record, _ int64) error {
			if r.NullValue {
				loaded.Tick()
				return nil
			}
			return out.Emit(ctx, r.Key, id)
		}, out))
	}
	settle := func() {
		for _, app := range apps {
			b.Await(app, 100*time.Millisecond, func(s perkey.Status) bool { return running(s) == partitions/members })
		}
		b.Sleep(time.Second)
	}
	for slot := range members {
		start(slot, int64(slot))
		defer func() { stops[slot]() }()
	}
	loaded.Wait(b.Lab)
	settle()

	defer b.Go(func(ctx context.Context) {
		lab.Pace(ctx, perSecond, func(i int) { b.Send(in, lab.Key(i%keys), []byte{}) })
	})()
	var seen atomic.Pointer[pauses]
	stopWatching := b.Go(func(ctx context.Context) {
		b.Poll(ctx, outTopic, func(r *kgo.Record) bool {
			if p := seen.Load(); p != nil {
				p.see(r.Partition, int64(binary.BigEndian.Uint64(r.Value)))
			}
			return true
		})
	})
	b.Sleep(2 * time.Second)
	all := make([]pauses, b.runs)
	for run := range all {
		seen.Store(&all[run])
		b.Sleep(500 * time.Millisecond)
		for slot := range members {
			stops[slot]()
			start(slot, int64((run+1)*members+slot))
			settle()
		}
	}
	stopWatching()
	for _, p := range all {
		if p.moves < partitions {
			b.Fail(fmt.Errorf("saw only %d moves", p.moves))
		}
		b.note("longest pause of a partition that stays, ms", milliseconds(p.stayed))
		b.note("longest pause of a partition that moves, ms", milliseconds(p.moved))
	}
}
