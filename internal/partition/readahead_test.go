package partition

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/actors/mailbox"
)

// numberedKeys returns a word for each key of a range.
func numberedKeys(from, to int) string {
	var words strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&words, "k%d ", i)
	}
	return words.String()
}

// nextWork is Ready, with new batches.
func (s *script) nextWork() *Work {
	return s.Ready(s.clock, func() *CallBatch { return new(CallBatch) })
}

// runAll lets every call succeed in a given time, and returns the number of batches and the most keys that were at work.
func (s *script) runAll(each time.Duration) (batches, mostKeys int) {
	for work := s.nextWork(); len(work.Calls) > 0 || work.Again; work = s.nextWork() {
		batches, mostKeys = batches+len(work.Calls), max(mostKeys, s.ready.len+s.running.len)
		for _, calls := range work.Calls {
			for range calls.Len() {
				calls.Advance(&Effect{})
			}
			calls.Key.busy += each * time.Duration(calls.Len())
			s.callsReturned(calls)
		}
	}
	require.EqualValues(s.t, len(s.log), s.Trackers[0].Watermark())
	return batches, mostKeys
}

func TestABacklogOfNewKeysIsDeliveredOnlyAsHandlersNeedIt(t *testing.T) {
	s := plain(t)
	s.deliver(numberedKeys(0, 20_000))
	require.EqualValues(t, 20_000, s.FetchedTo(0))
	_, mostKeys := s.runAll(0)
	require.Less(t, mostKeys, 1000)
}

func TestReadingStopsWhileEnoughRecordsWaitUndelivered(t *testing.T) {
	s := plain(t)
	s.deliver(numberedKeys(0, 20_000))
	calls := s.nextWork().Calls
	require.Less(t, s.member.Bytes(), s.member.budget/4)
	require.True(t, s.Budget.Full())
	for _, batch := range calls {
		batch.Advance(&Effect{})
		s.callsReturned(batch)
	}
	s.runAll(0)
	require.True(t, s.Budget.HasRoom())
}

func TestKeysThatComeAgainAreBatchedOnlyIfTheirCallsAreQuick(t *testing.T) {
	const keys, each = 2000, 10
	batchesWith := func(call time.Duration) int {
		s := plain(t)
		s.deliver(numberedKeys(0, keys))
		s.runAll(call)
		s.deliver(strings.Repeat(numberedKeys(0, keys), each))
		batches, _ := s.runAll(call)
		return batches
	}
	require.Less(t, batchesWith(time.Microsecond), 2*keys)
	require.Equal(t, keys*each, batchesWith(10*time.Millisecond))
}

func TestKeysThatKeepFailingDoNotKeepLaterKeysUndelivered(t *testing.T) {
	const failing = 5000
	s := newScript(t, NewMember(roomyBudget, 10, Policy{FirstDelay: time.Millisecond, MaxDelay: time.Millisecond}, nil))
	s.deliver(numberedKeys(0, failing) + "healthy")
	for attempts := 0; !s.Trackers[0].IsFinished(failing); {
		s.clock = s.clock.Add(time.Second)
		for _, calls := range s.nextWork().Calls {
			if calls.Key.Name == "healthy" {
				calls.Advance(&Effect{})
			} else {
				calls.Err = errors.New("down")
			}
			s.callsReturned(calls)
			attempts++
		}
		require.Less(t, attempts, 20*failing)
	}
}

func TestAPositionNeverCoversUndeliveredRecords(t *testing.T) {
	s := plain(t)
	s.deliver(numberedKeys(0, 2000))
	s.deliverFetched(0, s.member.NewRecords(), 2005) // Only transaction markers follow.
	require.EqualValues(t, 2005, s.FetchedTo(0))
	s.Step(s.clock, Draining{})
	s.nextWork()
	require.Less(t, s.Trackers[0].End(), int64(2000))
	s.Step(s.clock, Closed{})
	require.Zero(t, s.member.Bytes())
}

func TestUndeliveredRecordsCountAsBacklog(t *testing.T) {
	s := plain(t)
	s.deliver(numberedKeys(0, 20_000))
	in := s.Status(s.clock).Inputs[0]
	require.Less(t, in.Unfinished, int64(1000))
	require.EqualValues(t, 20_000, in.Backlog())
	require.EqualValues(t, 20_000, in.Lag())
}

// deliverDrafts appends n records, each as shape leaves it.
func (s *script) deliverDrafts(n int, shape func(*mailbox.Task)) {
	records := s.member.NewRecords()
	for range n {
		t := new(mailbox.Task)
		t.Offset, s.log = int64(len(s.log)), append(s.log, "")
		shape(t)
		records.Add(t)
	}
	s.receive(records)
}

func TestNewKeysOfABatchProcessorAreReadFarAheadOnlyIfTheyGainFromIt(t *testing.T) {
	const backlog = 20_000
	deliveredWith := func(call, wait time.Duration) int64 {
		s, grouping := plain(t), &mailbox.Grouping{Size: 10, Wait: wait}
		s.deliver(numberedKeys(0, 100))
		s.runAll(call)
		s.deliverDrafts(backlog, func(t *mailbox.Task) { t.Order, t.Grouping = fmt.Append(nil, t.Offset), grouping })
		require.Same(t, grouping, s.ready.last.Head.Grouping)
		return s.Trackers[0].Unfinished()
	}
	require.Less(t, deliveredWith(time.Microsecond, 0), int64(1000))
	require.EqualValues(t, backlog, deliveredWith(10*time.Millisecond, 0))
	require.EqualValues(t, backlog, deliveredWith(time.Microsecond, time.Second))
}

func TestRecordsOfOneFetchKeepTheirOwnGroupings(t *testing.T) {
	groupings := []*mailbox.Grouping{nil, {Size: 2}, {Size: 3}}
	for first := range int64(len(groupings)) {
		s := plain(t)
		of := func(offset int64) *mailbox.Grouping { return groupings[(first+offset)%3] }
		s.deliverDrafts(9, func(t *mailbox.Task) { t.Order, t.Grouping = []byte("a"), of(t.Offset) })
		k := s.keys.get("a")
		require.EqualValues(t, 9, k.Len)
		for task := k.Head; task != nil; task = k.After(&s.member.Pool, task) {
			require.Same(t, of(task.Offset), task.Grouping)
		}
	}
}
