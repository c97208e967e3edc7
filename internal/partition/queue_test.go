package partition

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/actors/mailbox"
	"github.com/perkey/perkey/internal/kafka"
)

func randomField(r *rand.Rand) []byte {
	const chunk = 2 << 10 // the size of a chunk of packed records
	sizes := []int{-1, 0, 1, 7, 100, chunk, 3 * chunk}
	if size := sizes[r.IntN(1+r.IntN(len(sizes)))]; size >= 0 {
		return bytes.Repeat([]byte{byte(r.Uint32())}, size)
	}
	return nil
}

// Records that must be tasks are mixed with those that wait packed, and more arrive while calls are in flight.
func TestARecordReachesItsHandlerUnchangedHoweverItWaited(t *testing.T) {
	for seed := range uint64(50) {
		r, s := rand.New(rand.NewPCG(seed, 0)), plain(t)
		var sent, got []kafka.Record
		deliver := func() {
			records := s.member.NewRecords()
			for range r.IntN(100) {
				record := kafka.Record{Key: randomField(r), Value: randomField(r), Offset: int64(len(sent)), Timestamp: r.Int64() - 1<<62}
				for i := range r.IntN(3) {
					record.Headers = append(record.Headers, kafka.Header{Key: fmt.Sprint(i)[:i], Value: randomField(r)})
				}
				sent = append(sent, record)
				records.Add(&mailbox.Task{Record: record, Order: []byte{}, Times: mailbox.Times{Event: record.Timestamp + int64(r.IntN(50)/49)}})
			}
			s.Budget.Charge(records.Size())
			s.deliverFetched(0, records, int64(len(sent)))
			s.maintain()
		}
		for round := 0; round < 10 || len(got) < len(sent); round++ {
			if round < 10 {
				deliver()
			}
			calls := new(CallBatch)
			if s.Partition.nextCalls(func() *CallBatch { return calls }) == nil {
				continue
			}
			for _, task := range calls.All {
				if r.IntN(30) == 0 {
					break
				}
				got = append(got, task.Record)
				_ = append(task.Key, "a processor may append to its bytes"...) //nolint:gocritic // The result is not the point.
				calls.Advance(new(Effect))
				if round < 10 && r.IntN(20) == 0 {
					deliver()
					s.Status(s.clock)
				}
			}
			s.callsReturned(calls)
		}
		require.Equal(t, sent, got, "seed %d", seed)
		s.maintain()
		require.Zero(t, s.Status(s.clock).Inputs[0].Unfinished)
		require.EqualValues(t, keyOverhead, s.member.Bytes()-s.positions, "all but the idle key is released")
	}
}
