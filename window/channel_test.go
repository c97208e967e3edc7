package window_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/perkeytest"
	"github.com/perkey/perkey/router"
	"github.com/perkey/perkey/window"
)

func TestOnlyAnInputWithEventTimeHoldsAChannelsWindowsOpen(t *testing.T) {
	channel := perkey.Channel("rekeyed", text, text)
	rekey := actors.Func(func(ctx actors.Context, r record) error { return channel.Send(ctx, "k", r.Value) }).Uses(channel)
	sum := concat(window.Tumbling(10*ms), 0).Processor().Uses(out).EventTime(func(r record) time.Time {
		return at(map[string]int64{"a": 100, "b": 110}[r.Value])
	})
	results := func(upstream actors.Factory[string, string]) []string {
		kit := perkeytest.Config{Partitions: 2}.New(t,
			perkey.Input("in", text, text, upstream), perkey.Receive(channel, sum))
		// The input's partition that has the number of the window's stays quiet.
		perkeytest.Open(kit, "in", text, text).WriteIn(1-router.Java([]byte("k"), 2),
			record{Value: "a", Timestamp: at(100)}, record{Value: "b", Timestamp: at(110)})
		kit.Run()
		return perkeytest.Open(kit, "out", text, text).Values()
	}
	require.Empty(t, results(rekey.EventTime(nil)))
	require.Equal(t, []string{"k 100-110 a"}, results(rekey.ReferenceTime(nil)))
	require.Equal(t, []string{"k 100-110 a"}, results(rekey))
}
