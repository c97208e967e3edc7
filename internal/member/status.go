package member

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/perkey/perkey/internal/commit"
	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/member/ownership"
	"github.com/perkey/perkey/internal/partition"
	"github.com/perkey/perkey/status"
)

// State returns where the member is in its life, and its ID in the group while it has one. It never waits.
func (m *Member) State() (state status.State, id string) {
	state = status.AppStarting
	var client kafka.Client
	m.locked(func() {
		client = m.env.Client
		if m.life != nil && m.life.Err() != nil {
			state = status.AppStopped
		} else if m.stopping {
			state = status.AppStopping
		}
	})
	if client != nil && state != status.AppStopped {
		id = client.Generation().Member
		if id != "" {
			m.hasStarted.Store(true)
		}
	}
	if state == status.AppStarting && m.hasStarted.Load() {
		state = status.AppRunning
	}
	return state, id
}

// Status describes the member. Any goroutine may call it at any time, and it fails only if ctx ends.
func (m *Member) Status(ctx context.Context) (status.Status, error) {
	m.refreshLogEnds(ctx)
	partitions, keys, err := m.partitionStatuses(ctx)
	if err != nil {
		return status.Status{}, err
	}
	counts, commits := &m.shared.Counts, new(ownership.CommitCounts)
	if owned := m.started(); owned != nil {
		commits = owned.Commits()
	}
	s := status.Status{
		Group: m.config.Kafka.Group, Partitions: partitions,
		HottestKeys: keys.Hottest, SlowestKeys: keys.Slowest, Stuck: keys.stuck,
		Paused: m.shared.Limits.Paused(), BreakerOpen: m.shared.Breaker.Open(),
		BufferedBytes: m.shared.Bytes(), BufferBytes: m.config.Budget,
		Finished: counts.Finished.Load(), Filtered: counts.Filtered.Load(), Superseded: counts.Superseded.Load(),
		FailedAttempts: counts.Failures.Load(), GivenUp: counts.GivenUp.Load(), Vanished: counts.Vanished.Load(),
		Late: counts.Late.Load(), FromFuture: counts.Future.Load(),
		Losses: m.env.Health.Losses.Load(), FailedCommits: commits.Failed.Load(),
	}
	commits.Latency.AddTo(&s.Commits)
	for i := range m.shared.Processors {
		m.shared.Processors[i].Calls.AddTo(&s.Calls)
	}
	s.Savepoints = m.config.Savepoints.status()
	s.State, s.Member = m.State()
	s.Processors = m.processorStatuses(&s, keys.byStep)
	if m.cluster != nil {
		s.Hosts = m.cluster.Hosts()
	}
	s.DeadLetterTopic = strings.Join(m.config.Program.DeadLetterTopics(), ", ")
	if trouble := m.trouble(); trouble.Err != nil {
		s.Trouble = &status.Trouble{What: trouble.What, Since: trouble.Since, Err: trouble.Err}
	}
	return s, nil
}

// keySummary is what a status says of the keys of all partitions together.
type keySummary struct {
	partition.Ranking
	stuck  []status.KeyStatus
	byStep map[int32]partition.KeyCounts
}

func (k *keySummary) add(s epochStatus) {
	k.Merge(s.Ranking)
	if len(s.stuck) > 0 {
		k.stuck = append(k.stuck, s.stuck...)
		slices.SortStableFunc(k.stuck, partition.WorstFirst)
		k.stuck = k.stuck[:min(len(k.stuck), status.MaxStuck)]
	}
	for step, counts := range s.KeysByStep {
		k.byStep[step] = partition.KeyCounts{Failing: k.byStep[step].Failing + counts.Failing, Held: k.byStep[step].Held + counts.Held}
	}
}

// epochStatus is a running partition's part of the status.
type epochStatus struct {
	partition.Status
	stuck []status.KeyStatus
}

// partitionStatuses describes each partition that the member owns or is a standby for, and sums up their keys. It asks
// all of the running partitions before it waits for any, so that they answer in parallel.
func (m *Member) partitionStatuses(ctx context.Context) ([]status.PartitionStatus, keySummary, error) {
	var partitions []status.PartitionStatus
	var answers []<-chan epochStatus // nil for a partition that is not running
	for _, state := range m.partitions() {
		if state.Role == ownership.Unused {
			continue
		}
		p := status.PartitionStatus{Partition: state.Number, Phase: status.Restoring}
		if state.Replica != nil {
			p.Restored, p.RestoreEnd, _ = state.Replica.Progress()
		}
		if state.Epoch != nil {
			p.Phase = status.Running
		} else if state.Role == ownership.Standby {
			p.Phase = status.Standby
		}
		var answer <-chan epochStatus
		if e := epochOf(state.Epoch); e != nil {
			answer = ask(e, e.status)
		}
		partitions, answers = append(partitions, p), append(answers, answer)
	}
	keys := keySummary{byStep: map[int32]partition.KeyCounts{}}
	for i, answer := range answers {
		if answer == nil {
			continue
		}
		select {
		case s := <-answer:
			p := partitions[i]
			s.Phase, s.Restored, s.RestoreEnd = p.Phase, p.Restored, p.RestoreEnd
			partitions[i] = s.PartitionStatus
			keys.add(s)
		case <-m.life.Done():
		case <-ctx.Done():
			return nil, keySummary{}, ctx.Err()
		}
	}
	return partitions, keys, nil
}

// status adds the topics' names, committed offsets and log end offsets to the partition's own status. It runs on the
// partition actor, so that no committed offset that it reports is ahead of the watermark.
func (e *epoch) status(now time.Time) epochStatus {
	s := e.Machine.Status(now)
	committed := e.committed.Load()
	for i, detail := range s.Details {
		in, tp := &s.Inputs[i], e.input(detail.Input)
		in.Topic, in.Committed = tp.Topic, e.starts[tp]
		if committed != nil {
			in.Committed = (*committed)[detail.Input]
		}
		fetched, end := in.LogEnd, e.member.logEnds.get(tp)
		in.LogEnd, in.LogEndAt = max(end.offset, fetched), end.at
		in.Unread += in.LogEnd - fetched
		in.Stale = end.stale(now)
	}
	filter := partition.StuckFilter{Running: longCall, Limit: status.MaxStuck}
	return epochStatus{s, e.Machine.StuckKeys(now, filter, e.member.config.Program)}
}

// refreshLogEnds asks the brokers for the log end offsets, unless it has done so lately. The brokers may be down, so it
// waits only briefly, and the request carries on in the background.
func (m *Member) refreshLogEnds(ctx context.Context) {
	epochs := m.epochs()
	if len(epochs) == 0 || !m.logEnds.claim() {
		return
	}
	var tps []kafka.TopicPartition
	for _, e := range epochs {
		tps = append(tps, partitionsOf(e)...)
	}
	ctx, done := context.WithTimeout(ctx, logEndsPatience)
	m.locked(func() {
		// A stop may already be waiting for the background goroutines, so no new one may start.
		if m.stopping {
			done()
			return
		}
		m.background.Go(func() {
			defer done()
			m.logEnds.refresh(m.life, m.env.Client, tps)
		})
	})
	<-ctx.Done()
}

// trouble returns the request to the brokers that has been failing for longest. Its Err is nil if none is failing.
func (m *Member) trouble() commit.Trouble {
	trouble := m.env.Health.Oldest()
	var client kafka.Client
	m.locked(func() { client = m.env.Client })
	if staller, ok := client.(kafka.Staller); ok {
		if since, why := staller.Stalled(); why != nil && (trouble.Err == nil || since.Before(trouble.Since)) {
			return commit.Trouble{What: "commit", Since: since, Err: why}
		}
	}
	return trouble
}
