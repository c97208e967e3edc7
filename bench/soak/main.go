package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

type settings struct {
	duration    time.Duration
	seed        uint64
	rate, keys  int
	workerFlags []string
	cluster     bool
	outsider    bool
	dir         string
}

func main() {
	var s settings
	flag.DurationVar(&s.duration, "duration", time.Minute, "how long to load the workers and start faults")
	flag.Uint64Var(&s.seed, "seed", 1, "seed of the records and the faults")
	flag.IntVar(&s.rate, "rate", 500, "records a second")
	flag.IntVar(&s.keys, "keys", 2000, "number of keys")
	flag.BoolVar(&s.cluster, "cluster", false, "make the workers a cluster with two handlers each, and break its links too")
	flag.BoolVar(&s.outsider, "outsider", false, "with --cluster, keep one worker out of it")
	flag.StringVar(&s.dir, "dir", "", "where to make the directory of logs and data, which is kept after a failure")
	workerFlags := flag.String("worker-flags", "", "more flags for every worker, with spaces; they win over the soak's")
	flag.Parse()
	s.workerFlags = strings.Fields(*workerFlags)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	r, err := run(ctx, s, os.Stderr)
	stop()
	if r != nil {
		fmt.Print(r)
	}
	if err != nil {
		fmt.Println("FAILED:", err)
		os.Exit(1)
	}
	fmt.Println("passed")
}

func (s settings) check() error {
	if s.duration <= 0 || s.rate <= 0 || s.keys <= 0 {
		return errors.New("--duration, --rate and --keys must be positive")
	}
	if s.outsider && !s.cluster {
		return errors.New("--outsider needs --cluster")
	}
	return nil
}
