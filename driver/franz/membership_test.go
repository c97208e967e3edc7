package franz_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/perkey/perkey/internal/kafka"
)

func TestMissedGenerationLosesEverything(t *testing.T) {
	t.Parallel()
	// Each case is the generations that the member joins after its first. Only the last of them gets as far as a sync.
	type joined struct {
		number   int32
		protocol string
	}
	for name, test := range map[string]struct {
		joins []joined
		lost  bool
	}{
		"the next":                {[]joined{{2, "perkey"}}, false},
		"a cooperative interlude": {[]joined{{2, "cooperative-sticky"}, {3, "perkey"}}, false},
		"a gap":                   {[]joined{{3, "perkey"}}, true},
		"an eager interlude":      {[]joined{{2, "range"}, {3, "perkey"}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			joins := append([]joined{{1, "perkey"}}, test.joins...)
			var now joined
			r.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
				r.KeepControl()
				switch resp := req.ResponseKind().(type) {
				case *kmsg.JoinGroupResponse:
					now, joins = joins[0], joins[1:]
					protocol := now.protocol
					resp.MemberID, resp.LeaderID, resp.Generation, resp.Protocol = "me", "other", now.number, &protocol
					return resp, nil, true
				case *kmsg.SyncGroupResponse:
					if now.number > 1 && len(joins) > 0 {
						resp.ErrorCode = kerr.RebalanceInProgress.Code
					}
					resp.MemberAssignment = (&kmsg.ConsumerMemberAssignment{
						Topics:   []kmsg.ConsumerMemberAssignmentTopic{{Topic: "t", Partitions: []int32{0}}},
						UserData: make([]byte, 8),
					}).AppendTo(nil)
					return resp, nil, true
				case *kmsg.OffsetFetchResponse:
					resp.Groups = []kmsg.OffsetFetchResponseGroup{{Group: "g"}}
					return resp, nil, true
				case *kmsg.HeartbeatResponse:
					return resp, nil, true
				}
				return nil, nil, false
			})
			client := r.open(kafka.Config{})
			heard := &diary{client: client, entries: make(chan string, 10)}
			ended := make(chan error)
			ctx, cancel := context.WithCancel(r.ctx)
			go func() { ended <- client.Join(ctx, heard, bystander{}) }()
			r.Equal("assigned in 1", <-heard.entries)
			client.Rebalance()
			last := test.joins[len(test.joins)-1].number
			r.Eventually(func() bool { return client.Generation().Number == last }, time.Minute, time.Millisecond)
			if test.lost {
				r.NotEmpty(heard.entries, "the loss comes before the generation")
				r.Equal("lost in 0", <-heard.entries)
				r.Equal("assigned in 3", <-heard.entries)
			}
			cancel()
			r.NoError(<-ended)
			r.Empty(heard.entries)
		})
	}
}

// diary notes each call with the generation that is on offer during it.
type diary struct {
	client  kafka.Client
	entries chan string
}

func (d *diary) note(what string) {
	d.entries <- what + " in " + strconv.Itoa(int(d.client.Generation().Number))
}

func (d *diary) Assigned([]kafka.TopicPartition) { d.note("assigned") }
func (d *diary) Revoked([]kafka.TopicPartition)  { d.note("revoked") }
func (d *diary) Lost([]kafka.TopicPartition)     { d.note("lost") }
