package franz

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey/driver/internal/epochs"
	"github.com/perkey/perkey/internal/kafka"
)

// reader implements kafka.Reader with a franz-go consumer that is in no group. One goroutine uses it. franz-go's hooks
// reach only offsetChecks and meter, which have their own locks.
type reader struct {
	conn         *conn
	admin        *admin
	cursors      map[kafka.TopicPartition]*cursor // the partitions that are being read
	offsetChecks offsetChecks
	epochs       *epochs.Table
	meter        limitedDecompressor
	largest      int // the most to ask for, which leaves a response room for one large batch
	size         fetchSize

	batches []kafka.Batch
	arena   arena
}

// cursor is the reader's position in one partition. start is the offset that was assigned, and next is the first offset
// that no Poll has covered.
type cursor struct {
	start, next int64
	paused      bool
	begun       bool // franz-go has delivered something since the assignment
	// skipping says that the last offset check found only offsets that franz-go does not deliver, such as aborted
	// records.
	skipping bool
}

func newReader(d *dialer, a *admin) (kafka.Reader, error) {
	r := &reader{admin: a, epochs: d.epochs, cursors: map[kafka.TopicPartition]*cursor{}}
	r.offsetChecks.due = map[kafka.TopicPartition]time.Time{}
	r.meter.decompressor, r.size.ceiling = a.decompressor, largestFetch
	opts := append(readerOptions(), kgo.WithHooks(&r.offsetChecks, &r.meter), kgo.WithDecompressor(&r.meter))
	if !hooksSeeRecords(a.conn) {
		opts = append(opts, kgo.WithPools(&a.pool))
	}
	var err error
	r.conn, err = d.open(opts...)
	if err != nil {
		return nil, err
	}
	largestResponse, _ := r.conn.OptValue(kgo.BrokerMaxReadBytes).(int32)
	r.largest = min(largestFetch, int(largestResponse)/2)
	r.Limit(kafka.FetchBytes/2, fetchWireBytes)
	return r, nil
}

func (r *reader) Assign(offsets map[kafka.TopicPartition]int64) {
	r.Unassign(slices.Collect(maps.Keys(offsets)))
	starts := map[string]map[int32]kgo.Offset{}
	for tp, offset := range offsets {
		r.cursors[tp] = &cursor{start: offset, next: offset}
		if starts[tp.Topic] == nil {
			starts[tp.Topic] = map[int32]kgo.Offset{}
		}
		starts[tp.Topic][tp.Partition] = kgo.NoResetOffset().At(offset).WithEpoch(r.epochs.Start(tp, offset))
		if leader, _, _ := r.conn.PartitionLeader(tp.Topic, tp.Partition); leader < 0 {
			r.offsetChecks.schedule(tp, checkDelay)
		}
	}
	r.conn.AddConsumePartitions(starts)
}

func (r *reader) Unassign(tps []kafka.TopicPartition) {
	var known []kafka.TopicPartition
	for _, tp := range tps {
		if r.cursors[tp] != nil {
			known = append(known, tp)
			delete(r.cursors, tp)
		}
	}
	if len(known) > 0 {
		r.conn.RemoveConsumePartitions(byTopic(known))
		// In franz-go, a pause outlives the assignment.
		r.conn.ResumeFetchPartitions(byTopic(known))
	}
}

func (r *reader) Pause(tps []kafka.TopicPartition) {
	if changed := r.setPaused(tps, true); len(changed) > 0 {
		r.conn.PauseFetchPartitions(changed)
	}
}

func (r *reader) Resume(tps []kafka.TopicPartition) {
	if changed := r.setPaused(tps, false); len(changed) > 0 {
		r.conn.ResumeFetchPartitions(changed)
	}
}

func (r *reader) setPaused(tps []kafka.TopicPartition, paused bool) map[string][]int32 {
	var changed []kafka.TopicPartition
	for _, tp := range tps {
		if c := r.cursors[tp]; c != nil && c.paused != paused {
			c.paused = paused
			changed = append(changed, tp)
		}
	}
	return byTopic(changed)
}

// largestFetch is half of the largest response that franz-go takes by default.
const largestFetch = 50 << 20

func (r *reader) Limit(total, perPartition int) {
	r.size.total, r.size.perPartition = min(max(total, 1), r.largest), max(perPartition, 1)
	r.meter.setRoom(2 * r.size.target())
	r.conn.UpdateFetchMaxBytes(r.size.limits())
}

func (r *reader) Poll(ctx context.Context) []kafka.Batch {
	clear(r.batches)
	r.batches = r.batches[:0]
	r.arena.reset()
	for len(r.batches) == 0 && ctx.Err() == nil && r.conn.Context().Err() == nil {
		r.poll(ctx)
		r.runOffsetChecks(ctx)
	}
	return r.batches
}

// poll takes what franz-go has fetched. It waits only briefly, so that offset checks run on time.
func (r *reader) poll(ctx context.Context) {
	wait, cancel := context.WithTimeout(ctx, checkDelay/2)
	defer cancel()
	wait, stop := r.conn.watch(wait)
	defer stop(nil)
	fetches := r.conn.PollFetches(wait)
	if fetches.NumRecords() > 0 || wait.Err() == nil {
		r.size.adapt(r.meter.take(fetches))
		r.conn.UpdateFetchMaxBytes(r.size.limits())
	}
	if err := context.Cause(wait); denied(err) {
		r.fail("", -1, err)
	}
	// Errors go first: franz-go lists a truncation after the records that it read from the rewound offset.
	eachPartition(fetches, func(t kgo.FetchTopic, p kgo.FetchPartition) {
		if p.Err != nil && !errors.Is(p.Err, wait.Err()) {
			r.diagnose(ctx, t, p)
		}
	})
	eachPartition(fetches, r.deliver)
}

func eachPartition(fetches kgo.Fetches, visit func(kgo.FetchTopic, kgo.FetchPartition)) {
	for _, fetch := range fetches {
		for _, t := range fetch.Topics {
			for _, p := range t.Partitions {
				visit(t, p)
			}
		}
	}
}

func (r *reader) deliver(t kgo.FetchTopic, p kgo.FetchPartition) {
	tp := kafka.TopicPartition{Topic: t.Topic, Partition: p.Partition}
	defer recycle(p.Records)
	c := r.cursors[tp]
	if c == nil || len(p.Records) == 0 {
		return
	}
	if err := c.begin(p); err != nil {
		r.fail(tp.Topic, tp.Partition, err)
		return
	}
	r.noteEpochs(tp, p.Records)
	c.next = max(c.next, p.Records[len(p.Records)-1].Offset+1)
	r.batches = append(r.batches, kafka.Batch{TopicPartition: tp, Records: r.arena.convert(p.Records), Next: c.next})
	if c.next < p.LastStableOffset {
		r.offsetChecks.schedule(tp, checkDelay)
	} else {
		r.offsetChecks.drop(tp)
	}
}

// noteEpochs tells the table where each leader epoch among the records ends.
func (r *reader) noteEpochs(tp kafka.TopicPartition, records []*kgo.Record) {
	if last := len(records) - 1; records[0].LeaderEpoch == records[last].LeaderEpoch {
		records = records[last:] // Epochs never fall within a log.
	}
	for i, record := range records {
		if i == len(records)-1 || records[i+1].LeaderEpoch != record.LeaderEpoch {
			r.epochs.Read(tp, record.Offset+1, record.LeaderEpoch)
		}
	}
}

func (r *reader) Close() {
	r.conn.close()
}

func byTopic(tps []kafka.TopicPartition) map[string][]int32 {
	topics := map[string][]int32{}
	for _, tp := range tps {
		topics[tp.Topic] = append(topics[tp.Topic], tp.Partition)
	}
	return topics
}
