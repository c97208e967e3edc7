package lab

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
)

// Meter times a known number of events. It leaves out the first tenth, in which clients connect and buffers grow.
type Meter struct {
	total, warm  int64
	count        atomic.Int64
	began, ended time.Time
	done         chan struct{}
}

// NewMeter returns a meter for a number of events.
func NewMeter(total int) *Meter {
	return &Meter{total: int64(total), warm: max(1, int64(total)/10), done: make(chan struct{})}
}

// Tick counts an event. It is safe for concurrent use.
func (m *Meter) Tick() {
	switch m.count.Add(1) {
	case m.warm:
		m.began = time.Now()
	case m.total:
		m.ended = time.Now()
		close(m.done)
	}
}

// Wait returns the events per second, once all have happened.
func (m *Meter) Wait(l *Lab) float64 {
	select {
	case <-m.done:
	case <-l.Done():
		return 0
	}
	return float64(m.total-m.warm) / m.ended.Sub(m.began).Seconds()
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

// PeakMiB returns the most memory that a process has had resident. It needs Linux.
func PeakMiB(pid int) (float64, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return float64(status.VmHWM) / (1 << 20), err
}
