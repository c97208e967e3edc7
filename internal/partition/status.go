package partition

import (
	"time"

	"github.com/perkey/perkey/actors/mailbox"
	"github.com/perkey/perkey/persistence/state"
	"github.com/perkey/perkey/status"
)

// Status is the part of a member's status that only the partition knows.
//
// Its Inputs are in the order of the trackers, without those that the member does not own. Each one's LogEnd is how far
// the partition has fetched, and what is undelivered of that counts as Unread. The member adds the phase, the topics' names
// and what it has heard from the brokers.
type Status struct {
	status.PartitionStatus
	// Details has an entry for each of the Inputs, in the same order.
	Details []InputDetail
	Ranking
	// KeysByStep divides FailingKeys and HeldKeys by the step of each key's first task.
	KeysByStep map[int32]KeyCounts
}

// KeyCounts counts keys in trouble.
type KeyCounts struct{ Failing, Held int }

func (s *Status) countTrouble(k *Key) {
	step := k.stepOf(k.Head)
	counts := s.KeysByStep[step]
	if k.status == held {
		s.HeldKeys++
		counts.Held++
	} else {
		s.FailingKeys++
		counts.Failing++
	}
	s.KeysByStep[step] = counts
}

// InputDetail is what the member needs to know about an input beyond what users are shown.
type InputDetail struct {
	// Input is the index of the input's tracker.
	Input int32
	// BlockerTimestamp (in Unix milliseconds) and BlockerSize describe the input's Blocker, if it has one. They tell
	// the member whether retention may soon delete that record.
	BlockerTimestamp int64
	BlockerSize      int
}

// Status describes the partition. It takes time in proportion to the number of keys in memory. A key with records from
// several inputs adds the length of its queue, since the oldest record of each input may be anywhere in it.
func (p *Partition) Status(now time.Time) Status {
	p.setTime(now)
	p.collectFinished()
	s := Status{PartitionStatus: status.PartitionStatus{
		Partition: p.Number, Keys: p.keys.len, SpilledKeys: len(p.spills.keys),
	}, KeysByStep: map[int32]KeyCounts{}}
	type oldest struct {
		key     *Key
		task    *mailbox.Task
		running int64
	}
	inputs := make([]oldest, len(p.Trackers))
	isOldest := func(input int32, offset int64) bool {
		return inputs[input].task == nil || offset < inputs[input].task.Offset
	}
	p.eachBusyKey(func(k *Key) {
		if k.Head == nil {
			return
		}
		if k.status == held || k.failing() {
			s.countTrouble(k)
		}
		if _, inHandler := p.runningFor(k); inHandler && k.Head.IsRecord() {
			inputs[k.Head.Input].running++
			if k.calls.Batch {
				inputs[k.Head.Input].running += int64(len(k.calls.Tasks) - 1)
			}
		}
		for t := k.Head; t != nil; t = t.Next() {
			if !t.IsRecord() {
				continue
			}
			if isOldest(t.Input, t.Offset) {
				inputs[t.Input].key, inputs[t.Input].task = k, t
			}
			if !k.SeveralInputs {
				return
			}
		}
		// The backlog is read in its packed form, because unpacking all of it would take several times the memory.
		for r := range k.EachPacked {
			if isOldest(r.Input(), r.Offset()) {
				t := new(mailbox.Task)
				r.Unpack(t)
				inputs[t.Input].key, inputs[t.Input].task = k, t
			}
			if !k.SeveralInputs {
				return
			}
		}
	})
	blockers := make([]*status.Blocker, len(p.Trackers))
	for i, tracker := range p.Trackers {
		if tracker == nil {
			continue
		}
		in, detail := inputs[i], InputDetail{Input: int32(i)}
		input := status.InputStatus{
			Watermark: tracker.Watermark(), LogEnd: max(tracker.End(), p.FetchedTo(int32(i))), Unfinished: tracker.Unfinished(),
			Running: min(in.running, tracker.Unfinished()),
		}
		input.Unread = input.LogEnd - tracker.End()
		if t := in.task; t != nil {
			input.Blocker = p.blocker(in.key, t)
			blockers[i] = input.Blocker
			detail.BlockerTimestamp, detail.BlockerSize = t.Timestamp, len(t.Key)+len(t.Value)
		}
		s.Inputs, s.Details = append(s.Inputs, input), append(s.Details, detail)
	}
	s.Clocks = p.clockStatuses(blockers)
	for k := range p.keys.all {
		load := p.load(k)
		s.Hottest, s.Slowest = rank(s.Hottest, load, hotter), rank(s.Slowest, load, slower)
	}
	return s
}

func (p *Partition) blocker(k *Key, t *mailbox.Task) *status.Blocker {
	kind, key := state.SplitKind(k.Name)
	b := &status.Blocker{
		Kind: kind, Key: key, Keyless: k.Anonymous, Offset: t.Offset,
		Age: p.now - t.Arrived, Queued: k.backlog(), Behind: t != k.Head,
		FailedAttempts: failedAttempts(k.Head), LastError: k.Head.Cause, Held: k.status == held,
		Sleeping: k.sleeping && k.status == delayed,
	}
	b.RunningFor, b.Running = p.runningFor(k)
	return b
}

// runningFor says for how long a key's first task has been in its handler.
func (p *Partition) runningFor(k *Key) (time.Duration, bool) {
	if k.status != running || k.calls.accepted >= k.calls.Len() {
		return 0, false
	}
	began := k.calls.callBegan.Load()
	if began == 0 {
		return 0, false
	}
	return max(0, min(p.wall.Sub(time.Unix(0, began)), p.now-k.calls.sent)), true
}

func (k *Key) backlog() int64 {
	n := int64(k.Len)
	if k.spill != nil {
		for i := range k.spill.offsets {
			n += int64(k.spill.offsets[i].GetCardinality())
		}
	}
	return n
}
