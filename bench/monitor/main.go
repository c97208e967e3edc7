// Monitor measures what metrics and status cost an app whose handler does nothing. It reads one backlog again and again,
// in turn unwatched and with a reader of /metrics and one of /status that each ask ten times a second.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"time"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/bench/internal/lab"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/monitor"
)

func main() {
	brokers := flag.String("brokers", "", "the brokers, as host:port,host:port")
	records := flag.Int("records", 2_000_000, "records in the backlog")
	keys := flag.Int("keys", 10_000, "distinct keys")
	budget := flag.Duration("time", 40*time.Second, "how long to go on starting pairs of runs")
	flag.Parse()
	if *brokers == "" || *records < 100 || *keys < 1 {
		fmt.Fprintln(os.Stderr, "monitor: give --brokers, at least 100 --records and at least one of --keys")
		os.Exit(2)
	}
	if err := run(strings.Split(*brokers, ","), *records, *keys, *budget); err != nil {
		fmt.Fprintln(os.Stderr, "monitor:", err)
		os.Exit(1)
	}
}

func run(brokers []string, records, keys int, budget time.Duration) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	l, err := lab.New(ctx, brokers)
	if err != nil {
		return err
	}
	b := &bench{Lab: l, topic: l.Topic(4), records: records}
	value := lab.Noise(100)
	l.Fill(b.topic, records, func(i int) (_, _ []byte) { return lab.Key(i % keys), value })

	var ratios []float64
	for began := time.Now(); l.Err() == nil && (ratios == nil || time.Since(began) < budget); {
		rates, first := map[bool]float64{}, len(ratios)%2 == 0 // so that neither gains from going second
		for _, watched := range []bool{first, !first} {
			rates[watched] = b.drain(watched)
		}
		ratios = append(ratios, rates[true]/rates[false])
		fmt.Printf("unwatched %.0f records/s, watched %.0f\n", rates[false], rates[true])
	}
	if err := l.Close(); err != nil {
		return err
	}
	fmt.Printf("watched / unwatched: median %.3f, from %.3f to %.3f, over %d pairs and %d answers; the target is 0.95\n",
		lab.Quantile(ratios, .5), lab.Quantile(ratios, 0), lab.Quantile(ratios, 1), len(ratios), b.answers.Load())
	return nil
}

type bench struct {
	*lab.Lab
	topic   string
	records int
	answers atomic.Int64
}

// drain returns the records per second of a new group.
func (b *bench) drain(watched bool) float64 {
	meter := lab.NewMeter(b.records)
	app, stop := b.Start(b.Name(), perkey.Input(b.topic, codec.Bytes(), codec.Bytes(),
		actors.Func(func(actors.Context, actors.Record[[]byte, []byte]) error {
			meter.Tick()
			return nil
		})))
	defer stop()
	if watched && app != nil {
		server := httptest.NewServer(monitor.Handler(app))
		defer server.Close()
		for _, path := range []string{"/metrics", "/status"} {
			defer b.Go(func(ctx context.Context) {
				for ; ctx.Err() == nil; b.Sleep(100 * time.Millisecond) {
					b.Check(b.read(server, path))
				}
			})()
		}
	}
	rate, _ := meter.Wait(b.Lab)
	return rate
}

func (b *bench) read(server *httptest.Server, path string) error {
	response, err := server.Client().Get(server.URL + path)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", path, response.Status)
	}
	b.answers.Add(1)
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
