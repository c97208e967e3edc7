package core

import "time"

// Status describes a partition at one moment.
type Status struct {
	// Inputs is in the order of the trackers, without those that the member does not own.
	Inputs               []InputStatus
	Keys, Running, Ready int
	Spilled              int
	Bytes                int64
}

// InputStatus describes the position in one input.
type InputStatus struct {
	Input                      int32
	Watermark, End, Unfinished int64
	// Blocker is the unfinished record in memory with the lowest offset, or nil.
	Blocker *Blocker
}

// Blocker describes a record that holds the watermark.
type Blocker struct {
	Key       string
	Offset    int64
	Timestamp int64
	Size      int
	Age       time.Duration
	Failures  int
	Cause     error
	Held      bool
}

// Status takes time in proportion to the number of keys that have work.
func (p *Partition) Status() Status {
	p.harvest()
	blockers := make([]*Blocker, len(p.Trackers))
	visit := func(k *Key) {
		t := k.head
		for t != nil && t.Input == NoInput {
			t = t.next
		}
		if t != nil && (blockers[t.Input] == nil || t.Offset < blockers[t.Input].Offset) {
			blockers[t.Input] = &Blocker{
				Key: k.Name, Offset: t.Offset, Timestamp: t.Timestamp, Size: len(t.Key) + len(t.Value), Age: p.now - t.arrived,
				Failures: int(k.head.Failures), Cause: k.head.Cause, Held: k.status == held,
			}
		}
	}
	p.eachBusyKey(visit)

	s := Status{
		Keys: len(p.keys), Running: p.running.len, Ready: p.ready.len, Spilled: len(p.spills.keys), Bytes: p.charged,
	}
	for i, tracker := range p.Trackers {
		if tracker != nil {
			s.Inputs = append(s.Inputs, InputStatus{
				Input: int32(i), Watermark: tracker.Watermark(), End: tracker.End(), Unfinished: tracker.Unfinished(),
				Blocker: blockers[i],
			})
		}
	}
	return s
}
