package lab

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
)

// Meter times a known number of events. It leaves out the first tenth, in which clients connect and buffers grow.
type Meter struct {
	total, warm  int64
	count        atomic.Int64
	began, ended time.Time
	mallocs      uint64
	done         chan struct{}
}

// NewMeter returns a meter for a number of events.
func NewMeter(total int) *Meter {
	return &Meter{total: int64(total), warm: max(1, int64(total)/10), done: make(chan struct{})}
}

// Tick counts an event, and reports whether more are to come. It is safe for concurrent use.
func (m *Meter) Tick() bool {
	switch n := m.count.Add(1); n {
	case m.warm:
		m.began, m.mallocs = time.Now(), mallocs()
	case m.total:
		m.ended, m.mallocs = time.Now(), mallocs()-m.mallocs
		close(m.done)
		return false
	}
	return true
}

func mallocs() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

// Wait returns the events per second and the process's allocations per event, once all have happened.
func (m *Meter) Wait(l *Lab) (rate, allocations float64) {
	select {
	case <-m.done:
	case <-l.Done():
		return 0, 0
	}
	timed := float64(m.total - m.warm)
	return timed / m.ended.Sub(m.began).Seconds(), float64(m.mallocs) / timed
}

// Ended returns the time of the last event, once Wait has returned.
func (m *Meter) Ended() time.Time { return m.ended }

// Quantile returns the value that a fraction of the samples do not exceed. It sorts them.
func Quantile[T cmp.Ordered](samples []T, fraction float64) (value T) {
	if len(samples) == 0 {
		return value
	}
	slices.Sort(samples)
	return samples[int(fraction*float64(len(samples)-1)+0.5)]
}

// Key returns the key with a number.
func Key(n int) []byte { return strconv.AppendInt(append(make([]byte, 0, 12), "key"...), int64(n), 10) }

// Noise returns bytes that do not compress.
func Noise(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(rand.Uint32())
	}
	return data
}

// PeakMiB returns the most memory that the process has had resident. It needs Linux.
func PeakMiB() (float64, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0, errors.New("the kernel reports no peak of resident memory")
	}
	kib, err := strconv.ParseFloat(string(match[1]), 64)
	return kib / 1024, err
}
