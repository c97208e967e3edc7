package partition

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/actors/mailbox"
	"github.com/perkey/perkey/persistence/state"
)

func TestAFailingTimerIsGivenUpByItsOwnPolicyThoughAnotherProcessorsFiredLast(t *testing.T) {
	const skips, blocks = 0, 1
	for _, running := range []bool{false, true} {
		m := NewMember(roomyBudget, 10, Policy{}, nil)
		m.SetPolicies([]Policy{skips: {Action: Skip, FirstDelay: time.Second, MaxDelay: time.Second}, blocks: {}})
		s := newScript(t, m)
		k := s.key([]byte("a"))
		s.enqueue(k, s.newDueTask(k, state.DueEntry{Name: state.TimerEntry("failing"), Deadline: 1}, mailbox.Times{}))
		s.maintain()
		calls := s.any()
		calls.Tasks[0].Step = skips
		s.giveBack(calls, errors.New("down"))
		k.timerStep.Store(blocks + 1)
		if running {
			s.pass(time.Minute)
			s.any()
		}
		require.NoError(t, s.GiveUpNow(Target{Timer: s.timerID(k, k.Head)}))
	}
}
