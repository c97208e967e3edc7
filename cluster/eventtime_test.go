package cluster_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/join"
	"github.com/perkey/perkey/window"
)

// secondOf takes a record's value for its event time, after any letters.
func secondOf(r record) time.Time {
	second, _ := strconv.ParseInt(strings.TrimLeft(r.Value, "LR"), 10, 64)
	return time.Unix(second, 0)
}

func TestEventTimersFireAtAHostInTheLogsOrder(t *testing.T) {
	s := fake(t)
	events := s.Topic("events", 1)
	say := func(ctx actors.Context, key, what string) error {
		return s.out.Emit(ctx, key, fmt.Sprint(what, " ", ctx.EventTime().Unix(), "/", ctx.StreamTime().Unix()))
	}
	s.away(input(events, actors.Func(func(ctx actors.Context, r record) error {
		ctx.CancelEventTimer("cancelled")
		ctx.SetEventTimer("quiet", ctx.EventTime().Add(10*time.Second))
		if r.Value == "1" {
			ctx.SetEventTimer("cancelled", time.Unix(8, 0))
		}
		return say(ctx, r.Key, "record")
	}).OnTimer(func(ctx actors.Context, timer actors.Timer[string]) error {
		return say(ctx, timer.Key, timer.Name)
	}).EventTime(secondOf)))
	s.Send(events, 0, "a=1", "b=6", "a=5", "a=30")
	s.Equal([]string{
		"a=record 1/1", "a=record 5/6", "a=quiet 15/15", "a=record 30/30", "b=record 6/6", "b=quiet 16/16",
	}, s.outputs(6))
}

func TestWindowsCloseAtAHost(t *testing.T) {
	for name, test := range map[string]struct {
		shape window.Shape
		want  []string
	}{
		"tumbling": {window.Tumbling(10 * time.Second), []string{"a=100-110 2", "a=110-120 1", "a=late 102"}},
		"hopping": {
			window.Hopping(20*time.Second, 10*time.Second),
			[]string{"a=90-110 2", "a=100-120 3", "a=110-130 1", "a=late 102"},
		},
		"sessions": {window.Sessions(6 * time.Second), []string{"a=101-112 3", "a=late 102"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := fake(t)
			events := s.Topic("events", 1)
			s.away(input(events, window.Aggregate[string, string, int64]{
				Name: "clicks", Shape: test.shape, Grace: 10 * time.Second, Codec: codec.Int64(),
				Add:   func(n int64, _ record) int64 { return n + 1 },
				Merge: func(a, b int64) int64 { return a + b },
				Closed: func(ctx actors.Context, r window.Result[string, int64]) error {
					return s.out.Emit(ctx, r.Key, fmt.Sprintf("%d-%d %d", r.Start.Unix(), r.End.Unix(), r.Value))
				},
				Late: func(ctx actors.Context, r record) error { return s.out.Emit(ctx, r.Key, "late "+r.Value) },
			}.Processor().EventTime(secondOf)))
			s.Send(events, 0, "a=101", "a=112", "a=107", "b=200", "a=102")
			s.Equal(test.want, s.outputs(len(test.want)))
		})
	}
}

func (s *scene) joined(ctx actors.Context, p join.Pair[string, string, string]) error {
	return s.out.Emit(ctx, p.Key, p.Left+"+"+p.Right)
}

func TestAStreamJoinsATableAtAHost(t *testing.T) {
	s := fake(t)
	stream, table := s.Topic("stream", 1), s.Topic("table", 1)
	j := join.Table[string, string, string]{Name: "prices", Kind: join.Left, Codec: codec.String(), Joined: s.joined}
	owner, _ := s.away(input(stream, j.Stream().EventTime(secondOf)), input(table, j.Table().ReferenceTime(secondOf)))
	s.Send(table, 0, "a=R1")
	owner.AwaitFinished(1)
	s.Send(stream, 0, "a=L2", "b=L3")
	owner.AwaitFinished(3)
	s.Send(table, 0, "a=R4")
	owner.AwaitFinished(4)
	s.Send(stream, 0, "a=L5")
	s.Equal([]string{"a=L2+R1", "a=L5+R4", "b=L3+"}, s.outputs(3))
}

func TestTwoStreamsJoinAtAHost(t *testing.T) {
	s := fake(t)
	left, right := s.Topic("left", 1), s.Topic("right", 1)
	j := join.Streams[string, string, string]{
		Name: "paid", Kind: join.Outer, Before: 5 * time.Second, After: 5 * time.Second, DropLate: true,
		LeftCodec: codec.String(), RightCodec: codec.String(), Joined: s.joined,
	}
	s.away(input(left, j.Left().EventTime(secondOf)), input(right, j.Right().EventTime(secondOf)))
	s.Send(left, 0, "a=L10", "b=L11", "z=L100")
	s.Send(right, 0, "a=R12", "a=R14", "b=R20", "z=R100")
	s.Equal([]string{"a=L10+R12", "a=L10+R14", "b=L11+", "b=+R20", "z=L100+R100"}, s.outputs(5))
}
