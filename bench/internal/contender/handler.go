package contender

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/perkey/perkey/bench/internal/check"
	"github.com/perkey/perkey/bench/internal/lab"
)

// handler is the work that every contender does for a record.
type handler struct {
	*check.Checker
	job  Job
	sink atomic.Uint64 // keeps the compiler from dropping the arithmetic

	mu           sync.Mutex
	starts, ends []time.Duration
}

func (h *handler) handle(value []byte) {
	header := check.Parse(value)
	h.Begin(header)
	if h.job.Timed && header.Sent != 0 {
		sent := time.Unix(0, header.Sent)
		start := time.Since(sent)
		h.work(header)
		end := time.Since(sent)
		h.mu.Lock()
		h.starts, h.ends = append(h.starts, start), append(h.ends, end)
		h.mu.Unlock()
	} else {
		h.work(header)
	}
	h.End(header)
}

func (h *handler) work(header check.Header) {
	if wait := h.job.Wait + header.Wait; wait > 0 {
		time.Sleep(wait)
	}
	if h.job.Spin > 0 {
		x := uint64(header.Index) + 1
		for range h.job.Spin {
			x ^= x << 13
			x ^= x >> 7
			x ^= x << 17
		}
		h.sink.Store(x)
	}
}

func (h *handler) p99() (start, end time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return lab.Quantile(h.starts, 0.99), lab.Quantile(h.ends, 0.99)
}
