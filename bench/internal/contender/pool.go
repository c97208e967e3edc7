package contender

import (
	"cmp"
	"context"
	"hash/crc32"
	"runtime"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// poolShape gives the pool a worker for each handler that may run at once, or else for each core.
func poolShape(job Job) (workers, queue int) {
	workers = cmp.Or(job.Concurrency, runtime.GOMAXPROCS(0))
	return workers, max(16, 100_000/workers)
}

func poolSettings(job Job) map[string]string {
	workers, queue := poolShape(job)
	return map[string]string{"workers": strconv.Itoa(workers), "queue of each": strconv.Itoa(queue)}
}

// consumePool is the usual hand-written pool: a key's hash picks a worker. It polls on without waiting for the workers,
// and marks a poll for commit once it and all before it are finished.
func consumePool(ctx context.Context, job Job, h *handler) error {
	type batch struct {
		sync.WaitGroup
		mark func()
	}
	type task struct {
		value []byte
		of    *batch
	}
	workers, queue := poolShape(job)
	lanes := make([]chan task, workers)
	for i := range lanes {
		lanes[i] = make(chan task, queue)
		defer close(lanes[i])
		go func() {
			for t := range lanes[i] {
				h.handle(t.value)
				t.of.Done()
			}
		}()
	}
	batches := make(chan *batch, 100_000)
	defer close(batches)
	go func() {
		for b := range batches {
			b.Wait()
			b.mark()
		}
	}()
	return poll(ctx, job, func(client *kgo.Client, fetches kgo.Fetches) {
		var last []*kgo.Record
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			last = append(last, p.Records[max(0, len(p.Records)-1):]...)
		})
		b := &batch{mark: func() { client.MarkCommitRecords(last...) }}
		b.Add(fetches.NumRecords())
		fetches.EachRecord(func(r *kgo.Record) { lanes[crc32.ChecksumIEEE(r.Key)%uint32(workers)] <- task{r.Value, b} })
		batches <- b
	}, kgo.AutoCommitMarks())
}
