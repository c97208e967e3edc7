package core

import (
	"sync"
	"sync/atomic"
	"time"
)

// Breaker holds all of a member's keys back once many records in a row have failed, and lets one through now and then
// to see whether the cause is gone. It is safe for concurrent use, and a nil Breaker never opens.
type Breaker struct {
	threshold int64
	interval  time.Duration
	changed   func(open bool)

	streak atomic.Int64

	mu      sync.Mutex
	probeAt time.Time
}

// NewBreaker returns a closed breaker, which calls changed whenever it opens or closes.
func NewBreaker(threshold int, probeInterval time.Duration, changed func(open bool)) *Breaker {
	return &Breaker{threshold: int64(threshold), interval: probeInterval, changed: changed}
}

// Open reports whether keys are held back.
func (b *Breaker) Open() bool { return b != nil && b.streak.Load() >= b.threshold }

// Succeeded notes that a handler returned no error.
func (b *Breaker) Succeeded() {
	if b != nil && b.streak.Load() != 0 && b.streak.Swap(0) >= b.threshold {
		b.changed(false)
	}
}

// Failed notes a record's first failure. Later ones do not count, or one bad record would hold up every key.
func (b *Breaker) Failed(now time.Time) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.streak.Add(1) == b.threshold {
		b.probeAt = now.Add(b.interval)
		b.changed(true)
	}
}

// probe reports whether it is time to let a record through.
func (b *Breaker) probe(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Before(b.probeAt) {
		return false
	}
	b.probeAt = now.Add(b.interval)
	return true
}
