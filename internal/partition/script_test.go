package partition

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/actors/mailbox"
	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/offsets"
	"github.com/perkey/perkey/persistence"
)

const roomyBudget = 64 << 20

// script plays a partition's actor and its key actors.
type script struct {
	*Partition
	sent    map[*CallBatch][]mailbox.Task
	t       *testing.T
	clock   time.Time
	log     []string // the key at each offset
	events  []Notice
	handled []mailbox.Task // by catchUp
}

func newScript(t *testing.T, m *Member, options ...func(*Config)) *script {
	s := &script{t: t, clock: time.UnixMilli(1_000_000)}
	config := Config{Trackers: []*offsets.Tracker{offsets.At(0)}}
	config.Notify = func(e Notice) { s.events = append(s.events, e) }
	for _, option := range options {
		option(&config)
	}
	s.Partition = m.NewPartition(config, s.clock)
	return s
}

func plain(t *testing.T, options ...func(*Config)) *script {
	return newScript(t, NewMember(roomyBudget, 10, Policy{}, nil), options...)
}

// fetch reads a stretch of the log, without the offsets in gone. The key "-" is null, and time is the offset.
func (s *script) fetch(from, to int64, gone ...int64) *mailbox.Records {
	records := s.member.NewRecords()
	for offset := from; offset < to; offset++ {
		if len(gone) > 0 && gone[0] == offset {
			gone = gone[1:]
			continue
		}
		t := &mailbox.Task{Record: kafka.Record{Key: []byte(s.log[offset]), Offset: offset, Timestamp: offset}}
		t.Event = offset
		if s.log[offset] != "-" {
			t.Order = t.Key
		}
		records.Add(t)
	}
	return records
}

// deliver appends a record for each word.
func (s *script) deliver(keys string) {
	from := int64(len(s.log))
	s.log = append(s.log, strings.Fields(keys)...)
	s.receive(s.fetch(from, int64(len(s.log))))
}

// receive gives the partition a fetch that ends where the log does.
func (s *script) receive(records *mailbox.Records) {
	s.Budget.Charge(records.Size())
	s.deliverFetched(0, records, int64(len(s.log)))
	for s.wantsRecords() {
		s.deliverAhead()
	}
	s.maintain()
}

func (s *script) pass(d time.Duration) {
	s.clock = s.clock.Add(d)
	s.setTime(s.clock)
	s.maintain()
}

// next expects a batch of calls, written as its key and its offsets or entries.
func (s *script) next(want string) *CallBatch {
	s.t.Helper()
	calls := s.any()
	got := calls.Key.Name
	for _, t := range s.sent[calls] {
		if !t.IsRecord() {
			got += " " + t.Entry
		} else {
			got += fmt.Sprint(" ", t.Offset)
		}
	}
	require.Equal(s.t, want, got)
	return calls
}

func (s *script) any() *CallBatch {
	s.t.Helper()
	calls := new(CallBatch)
	require.True(s.t, s.nextCalls(calls), "no call is ready")
	return calls
}

// nextCalls also notes the batch's tasks, since the partition reuses those that have finished.
func (s *script) nextCalls(calls *CallBatch) bool {
	found := s.Partition.nextCalls(func() *CallBatch { return calls }) != nil
	if s.sent == nil {
		s.sent = map[*CallBatch][]mailbox.Task{}
	}
	for _, t := range calls.All {
		s.sent[calls] = append(s.sent[calls], *t)
	}
	return found
}

func (s *script) nothing() {
	s.t.Helper()
	require.False(s.t, s.nextCalls(new(CallBatch)), "a call is ready")
}

// succeed finishes the batch's next task with an output and some writes, and reports whether the batch may go on.
func (s *script) succeed(calls *CallBatch, writes ...persistence.Write) bool {
	output := kafka.Message{Value: fmt.Append(nil, s.sent[calls][calls.finished()].Offset)}
	return calls.Advance(&Effect{Outputs: []kafka.Message{output}, Writes: writes, Version: uint64(calls.finished() + 1)})
}

func (s *script) finish(calls *CallBatch) {
	for calls.finished() < calls.Len() && s.succeed(calls) {
		continue
	}
	s.giveBack(calls, nil)
}

func (s *script) giveBack(calls *CallBatch, err error) {
	calls.Err = err
	s.callsReturned(calls)
	s.maintain()
}

// commitBatch expects a commit batch with a watermark and the outputs of some offsets.
func (s *script) commitBatch(watermark int64, outputs string) *CommitBatch {
	s.t.Helper()
	batch := s.takeCommitBatch(CommitOptions{MetadataLimit: offsets.MetadataLimit})
	require.NotNil(s.t, batch)
	var got []string
	for _, output := range batch.Outputs {
		got = append(got, string(output.Value))
	}
	require.Equal(s.t, outputs, strings.Join(got, " "))
	require.Equal(s.t, watermark, batch.Positions[0].Position.GetWatermark())
	return batch
}

func (s *script) lastEvent() Notice {
	s.t.Helper()
	require.NotEmpty(s.t, s.events)
	return s.events[len(s.events)-1]
}
