// Command bench measures perkey on real Kafka. Each figure that has a target is a ratio within one run.
//
//	go run ./bench [--only REGEXP] [--runs N] [--brokers LIST]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"strings"

	"github.com/perkey/perkey/bench/internal/lab"
	"github.com/perkey/perkey/internal/kafkarig"
)

// scenario is one workload. Each runs in a process of its own, so that none inherits another's heap.
type scenario struct {
	name string
	run  func(*bench)
}

func scenarios() []scenario {
	return []scenario{
		{"empty-handler", func(b *bench) { b.emptyHandler(10_000) }},
		{"distinct-keys", func(b *bench) { b.emptyHandler(0) }},
		{"slow-handler", (*bench).slowHandler},
		{"stuck-key", (*bench).stuckKey},
		{"exactly-once", (*bench).exactlyOnce},
		{"slow-keys-latency", (*bench).slowKeysLatency},
		{"restore", (*bench).restore},
		{"rolling-restart", (*bench).rollingRestart},
		{"pebble", (*bench).pebble},
	}
}

type settings struct {
	brokers, only, child, profile string
	runs                          int
	scale                         float64
	json                          bool
}

func main() {
	var s settings
	flag.StringVar(&s.brokers, "brokers", "", "brokers to use, with commas; by default it starts one")
	flag.StringVar(&s.only, "only", "", "run the scenarios whose names match this")
	flag.IntVar(&s.runs, "runs", 3, "runs of each short scenario")
	flag.Float64Var(&s.scale, "scale", 1, "factor on the size of every workload")
	flag.BoolVar(&s.json, "json", false, "print every sample as JSON")
	flag.StringVar(&s.profile, "cpuprofile", "", "write the last scenario's CPU profile to this file")
	flag.StringVar(&s.child, "child", "", "run this one scenario in this process")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	run := s.runAll
	if s.child != "" {
		run = s.runOne
	}
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (s settings) runAll(ctx context.Context) (err error) {
	only, err := regexp.Compile(s.only)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if s.brokers == "" {
		cluster, startErr := kafkarig.Start(ctx, kafkarig.Options{})
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, cluster.Close()) }()
		s.brokers = strings.Join(cluster.Brokers(), ",")
	}
	for _, scenario := range scenarios() {
		if !only.MatchString(scenario.name) {
			continue
		}
		cmd := exec.CommandContext(ctx, self, append(os.Args[1:], "--brokers="+s.brokers, "--child="+scenario.name)...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", scenario.name, err)
		}
	}
	return nil
}

func (s settings) runOne(ctx context.Context) error {
	l, err := lab.New(ctx, strings.Split(s.brokers, ","))
	if err != nil {
		return err
	}
	if s.profile != "" {
		file, err := os.Create(s.profile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		l.Check(err)
		defer pprof.StopCPUProfile()
	}
	b := &bench{Lab: l, settings: s}
	for _, scenario := range scenarios() {
		if scenario.name == s.child {
			scenario.run(b)
		}
	}
	if err := l.Close(); err != nil {
		return err
	}
	if s.json {
		return json.NewEncoder(os.Stdout).Encode(map[string][]*figure{s.child: b.figures})
	}
	b.print()
	return nil
}
