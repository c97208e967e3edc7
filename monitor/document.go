package monitor

import (
	"time"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/internal/statusdoc"
)

// each maps a list, and never to nil, so that JSON has an empty array for it.
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func (h *handler) document(s snapshot) statusdoc.Document {
	return statusdoc.Document{
		Time: s.at, Group: s.Group, Member: s.Member, State: string(s.State),
		Paused: s.Paused, BreakerOpen: s.BreakerOpen, Trouble: h.redactor.error(s.Trouble),
		Problems: append([]string{}, h.problems(s.Status)...), Actions: append([]string{}, h.allowed(s.Status)...),
		DeadLetters: s.DeadLetterTopic,
		Concurrency: h.app.Limits().Concurrency, BufferedBytes: s.BufferedBytes, BufferBytes: s.BufferBytes,
		Counts: statusdoc.Counts{
			Finished: s.Finished, FailedAttempts: s.FailedAttempts, GivenUp: s.GivenUp, Filtered: s.Filtered,
			Superseded: s.Superseded, Vanished: s.Vanished, Losses: s.Losses, FailedCommits: s.FailedCommits,
		},
		Calls: histogram(s.Calls), Commits: histogram(s.Commits),
		Partitions:  each(s.Partitions, h.partition),
		HottestKeys: each(s.HottestKeys, h.keyLoad), SlowestKeys: each(s.SlowestKeys, h.keyLoad),
		Hosts: each(s.Hosts, func(h perkey.Host) statusdoc.Host { return statusdoc.Host(h) }),
		Topology: each(h.app.Topology(), func(e perkey.Edge) statusdoc.Edge {
			return statusdoc.Edge{From: statusdoc.Node(e.From), To: statusdoc.Node(e.To)}
		}),
	}
}

func histogram(h perkey.Histogram) statusdoc.Histogram {
	return statusdoc.Histogram{Bounds: each(h.Bounds, time.Duration.Seconds), Counts: h.Counts, Sum: h.Sum.Seconds()}
}

func (h *handler) keyLoad(k perkey.KeyLoad) statusdoc.KeyLoad {
	return statusdoc.KeyLoad{
		Key: h.redactor.key(k.Key), Partition: k.Partition, Rate: k.Rate, Slowest: k.Slowest.Seconds(), Queued: k.Queued,
	}
}

func (h *handler) partition(p perkey.PartitionStatus) statusdoc.Partition {
	return statusdoc.Partition{
		Partition: p.Partition, Phase: string(p.Phase), Restored: p.Restored, RestoreEnd: p.RestoreEnd,
		Keys: p.Keys, FailingKeys: p.FailingKeys, HeldKeys: p.HeldKeys, SpilledKeys: p.SpilledKeys,
		Inputs: each(p.Inputs, h.input),
	}
}

func (h *handler) input(in perkey.InputStatus) statusdoc.Input {
	return statusdoc.Input{
		Topic: in.Topic, Committed: in.Committed, Watermark: in.Watermark, LogEnd: in.LogEnd, LogEndAt: in.LogEndAt,
		Lag: in.Lag(), Backlog: in.Backlog(),
		Finished: in.Lag() - in.Backlog(), Running: in.Running, Waiting: in.Unfinished - in.Running, Unread: in.Unread,
		Blocker: h.blocker(in.Blocker),
	}
}

func (h *handler) blocker(b *perkey.Blocker) *statusdoc.Blocker {
	if b == nil {
		return nil
	}
	shown := &statusdoc.Blocker{
		Key: h.redactor.key(b.Key), Offset: b.Offset, Age: b.Age.Seconds(), State: "waiting", Stuck: h.stuck(b),
		Behind: b.Behind, Queued: b.Queued, FailedAttempts: b.FailedAttempts, LastError: h.redactor.error(b.LastError),
	}
	if b.Keyless {
		shown.Key = statusdoc.Key{Form: statusdoc.None}
	}
	switch {
	case b.Held:
		shown.State = "held"
	case b.Running:
		shown.State = "running"
	case b.FailedAttempts > 0:
		shown.State = "retrying"
	}
	return shown
}
