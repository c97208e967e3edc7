package pebblestore

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// scheduler allows a store one compaction at a time, and none once it has failed. It need not call back, since Pebble
// asks again after each flush and compaction.
//
// Pebble's own has a goroutine that outlives a failed Open, and could start a compaction on the half-closed DB.
type scheduler struct {
	health  *health
	running atomic.Bool
}

func (s *scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	return s.health.err() == nil && s.running.CompareAndSwap(false, true), s
}

func (s *scheduler) Done() { s.running.Store(false) }

func (*scheduler) Register(int, pebble.DBForCompaction)              {}
func (*scheduler) Unregister()                                       {}
func (*scheduler) UpdateGetAllowedWithoutPermission()                {}
func (*scheduler) Started()                                          {}
func (*scheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*scheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}
