package perkey

import (
	"context"
	"fmt"
	"time"

	"github.com/perkey/perkey/internal/engine"
)

// Status describes a member at one moment.
type Status struct {
	// Partitions lists those that the member owns or stands by for, in order of number.
	Partitions []PartitionStatus
	// Trouble is why requests to the brokers are being tried again, or nil.
	Trouble     error
	BreakerOpen bool
	// BufferedBytes is how much of the [BufferBytes] is in use.
	BufferedBytes int64

	// The rest count from the member's start.

	// Finished records, committed or not yet.
	Finished int64
	// FailedAttempts of records and timers.
	FailedAttempts int64
	// GivenUp counts records and timers that were skipped or dead-lettered.
	GivenUp int64
	// Vanished counts records that compaction or retention took while only their offsets were in memory.
	Vanished int64
	// Losses counts the times that [ContinueAfterLoss] applied.
	Losses int64
}

// Phase is what a member is doing with a partition.
type Phase string

// The phases.
const (
	Restoring Phase = "restoring"
	Running   Phase = "running"
	Standby   Phase = "standby"
)

// PartitionStatus describes one partition number, over all inputs.
type PartitionStatus struct {
	Partition int32
	Phase     Phase
	// Restored is how far the member's copy of the state has read the changelog, and RestoreEnd where that ends.
	Restored, RestoreEnd int64
	// Inputs is empty unless the partition is running.
	Inputs []InputStatus
	// Keys counts those in memory, and SpilledKeys those of them whose backlog is kept only as offsets.
	Keys, SpilledKeys int
}

// InputStatus describes a partition of one input.
type InputStatus struct {
	Topic string
	// Watermark is the lowest unfinished offset, which the next commit stores.
	Watermark int64
	// Unfinished counts the records that have been read and are not finished.
	Unfinished int64
	// Blocker is the oldest of those in memory, or nil.
	Blocker *Blocker
}

// Blocker is a record that holds a watermark back.
type Blocker struct {
	// Key is its ordering key, as bytes.
	Key    string
	Offset int64
	// Age is the time since it was read.
	Age            time.Duration
	FailedAttempts int
	LastError      error
	// Held says that it has failed for good, and no policy lets its key go on.
	Held bool
}

// Status describes the member. It may be called at any time, and fails only if ctx ends.
func (a *App) Status(ctx context.Context) (Status, error) {
	s, err := a.member.Status(ctx)
	if err != nil {
		return Status{}, fmt.Errorf("perkey: %w", err)
	}
	status := Status{
		BreakerOpen: s.BreakerOpen, BufferedBytes: s.Bytes,
		Finished: s.Finished, FailedAttempts: s.Failures, GivenUp: s.GivenUp, Vanished: s.Vanished, Losses: s.Losses,
	}
	if t := s.Trouble; t.Err != nil {
		status.Trouble = fmt.Errorf("trying to %s since %s: %w", t.What, t.Since.Format(time.RFC3339), t.Err)
	}
	for _, p := range s.Partitions {
		status.Partitions = append(status.Partitions, a.partitionStatus(p))
	}
	return status, nil
}

func (a *App) partitionStatus(p engine.PartitionStatus) PartitionStatus {
	phases := [...]Phase{engine.Restoring: Restoring, engine.Running: Running, engine.Standby: Standby}
	status := PartitionStatus{
		Partition: p.Number, Phase: phases[p.Phase], Restored: p.Restored, RestoreEnd: p.RestoreEnd,
		Keys: p.Keys, SpilledKeys: p.Spilled,
	}
	for _, in := range p.Inputs {
		input := InputStatus{Topic: a.config.Settings.Inputs[in.Input], Watermark: in.Watermark, Unfinished: in.Unfinished}
		if b := in.Blocker; b != nil {
			input.Blocker = &Blocker{
				Key: b.Key, Offset: b.Offset, Age: b.Age, FailedAttempts: b.Failures, LastError: b.Cause, Held: b.Held,
			}
		}
		status.Inputs = append(status.Inputs, input)
	}
	return status
}
