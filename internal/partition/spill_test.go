package partition

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/actors/mailbox"
	"github.com/perkey/perkey/offsets"
	"github.com/perkey/perkey/persistence"
	"github.com/perkey/perkey/persistence/state"
)

const hotRecords = 200

// spilled returns a partition whose one key is stuck in its first record, with the rest only in the log.
func spilled(t *testing.T, options ...func(*Config)) (*script, *CallBatch) {
	s := newScript(t, NewMember(32<<10, 10, Policy{}, nil), options...)
	s.deliver(strings.Repeat("a ", hotRecords))
	calls := s.any()
	require.True(t, s.Budget.Full())
	s.pass(time.Second)
	require.Equal(t, Spilled, s.lastEvent().Kind)
	return s, calls
}

// catchUp runs and reads again until nothing is left, and returns the offsets that it handled.
func (s *script) catchUp(gone ...int64) (handled []int64) {
	for {
		if calls := new(CallBatch); s.nextCalls(calls) {
			for _, t := range s.sent[calls] {
				handled, s.handled = append(handled, t.Offset), append(s.handled, t)
			}
			s.finish(calls)
			s.committed(s.takeCommitBatch(CommitOptions{Always: true}))
		} else if r := s.nextReread(); r != nil {
			require.Nil(s.t, s.nextReread(), "one at a time")
			for len(gone) > 0 && gone[0] < r.Offset {
				gone = gone[1:]
			}
			end := int64(len(s.log))
			s.deliverRefetched(r, s.fetch(r.Offset, end, gone...), end)
			require.Less(s.t, s.member.Bytes()+s.unflushed, s.member.budget)
		} else {
			return handled
		}
		s.maintain()
	}
}

func TestAStuckKeysBacklogMakesRoomAndComesBackInOrder(t *testing.T) {
	s, calls := spilled(t)
	require.True(t, s.Budget.HasRoom())
	s.deliver("a b")
	s.finish(s.next("b 201"))
	s.committed(s.commitBatch(0, "201"))

	s.finish(calls)
	handled := s.catchUp()
	require.Len(t, handled, hotRecords)
	require.IsIncreasing(t, handled)
	require.EqualValues(t, hotRecords+2, s.Trackers[0].Watermark())
	require.Zero(t, s.Status(s.clock).SpilledKeys)
}

func TestASpilledRecordThatLeftTheLogIsReported(t *testing.T) {
	s, calls := spilled(t)
	s.finish(calls)
	handled := s.catchUp(1, 150)
	require.Len(t, handled, hotRecords-3)
	require.EqualValues(t, 2, s.member.Counts.Vanished.Load())
	require.Equal(t, Vanished, s.lastEvent().Kind)
	require.EqualValues(t, hotRecords, s.Trackers[0].Watermark())
}

func TestNothingSpillsWhileThereIsRoom(t *testing.T) {
	s := plain(t)
	s.deliver(strings.Repeat("a ", hotRecords))
	s.any()
	s.pass(time.Hour)
	require.Zero(t, s.Status(s.clock).SpilledKeys)
}

func TestAResumedDoneSetNeverStopsTheReadingThatWouldShrinkIt(t *testing.T) {
	before := offsets.At(0)
	for page := range int64(100) {
		before.Deliver(page * 4096)
	}
	resumed, err := offsets.Resume(before.Snapshot(offsets.MetadataLimit, 0).Position, nil)
	require.NoError(t, err)
	s := newScript(t, NewMember(32<<10, 10, Policy{}, nil), func(c *Config) { c.Trackers[0] = resumed })
	s.pass(time.Second)
	require.True(t, s.Budget.HasRoom())
}

func TestEventTimeDoesNotPassASpilledBacklog(t *testing.T) {
	store, err := persistence.Memory().Open("")
	require.NoError(t, err)
	s, calls := spilled(t, func(c *Config) { c.Store, c.Clocks = store, []Clock{{Merged: true, Drives: true}} })
	s.deliver("b")
	s.queueEventTimer(s.stages[0], state.DueEntry{Key: "a", Name: state.EventTimerEntry("window"), Deadline: 150})
	s.fallDue(state.DueEntry{Key: "a", Name: "an entry that expires", Deadline: s.clock.UnixMilli()})
	s.finish(s.next("b 200"))
	s.finish(calls)
	s.catchUp()

	require.Len(t, s.handled, hotRecords+1)
	require.Equal(t, "an entry that expires", s.handled[0].Entry)
	require.EqualValues(t, 1, s.handled[0].Timers)
	for _, task := range s.handled[1:hotRecords] {
		require.Equal(t, mailbox.Times{Event: task.Offset, Stream: task.Offset, Timers: task.Offset}, task.Times)
	}
	require.EqualValues(t, hotRecords, s.handled[hotRecords].Timers, "timers that are due after the backlog fire too")
	require.Zero(t, s.dueTasks)
}

func TestAHotKeySpillsThoughOtherPartitionsKeepEveryHandlerBusy(t *testing.T) {
	m := NewMember(32<<10, 1, Policy{}, nil)
	other, s := newScript(t, m), newScript(t, m)
	other.deliver("a b")
	other.any()
	other.any()
	s.deliver(strings.Repeat("hot ", hotRecords))
	calls := s.any()
	calls.Key.busy, calls.Key.handled = 10*time.Millisecond, 1
	s.clock = s.clock.Add(time.Minute)
	calls.Begin(s.clock)
	calls.Key.since = time.Minute
	s.pass(0)
	require.NotNil(t, calls.Key.spill)
}
