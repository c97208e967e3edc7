// Cluster starts four members on one partition, and shows the throughput rise as each joins.
package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/cluster"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/examples/internal/stage"
)

func newMember(brokers string, render actors.Factory[string, string]) (*perkey.App, error) {
	// doc:start member
	return perkey.New("renderer", perkey.Brokers(brokers), perkey.ExactlyOnce(),
		perkey.Input("pages", codec.String(), codec.String(), render),
		perkey.Concurrency(8),            // this member's capacity
		cluster.Member(cluster.Config{}), // a free port on loopback
	)
	// doc:end
}

// renderer is an ordinary stateful processor, which takes 50 ms for a page.
func renderer() actors.Factory[string, string] {
	revision := actors.Value("revision", codec.Int64())
	return actors.Func(func(ctx actors.Context, _ actors.Record[string, string]) error {
		n, err := revision.Get(ctx)
		revision.Set(ctx, n+1)
		time.Sleep(50 * time.Millisecond)
		return err
	}).Uses(revision)
}

func main() { run(os.Stdout, 4, 300) }

// run returns where the calls ran.
func run(out io.Writer, members, pagesPerMember int) []perkey.Host {
	s := stage.Open("pages")
	defer s.Close()
	var owner *perkey.App
	hosts := func() []perkey.Host { return stage.Must(owner.Status(s.Ctx)).Hosts }
	for n, sent := 1, 0; n <= members; n++ {
		app := stage.Must(newMember(s.Brokers, renderer()))
		s.Start(app.Run)
		if n == 1 {
			owner = app
			s.Send("pages", "first")
			sent++
			s.AwaitFinished(owner, 1)
		}
		s.Await(func() bool {
			return len(slices.DeleteFunc(hosts(), func(h perkey.Host) bool { return !h.Reachable })) == n
		})

		pages := make([]string, n*pagesPerMember)
		for i := range pages {
			pages[i] = "page" + strconv.Itoa(i)
		}
		began := time.Now()
		s.Send("pages", pages...)
		sent += len(pages)
		s.AwaitFinished(owner, int64(sent))
		stage.Must(fmt.Fprintf(out, "members: %d, pages a second: %.0f\n", n, float64(len(pages))/time.Since(began).Seconds()))
	}
	return hosts()
}
