package race

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey/bench/internal/check"
	"github.com/perkey/perkey/bench/internal/contender"
	"github.com/perkey/perkey/bench/internal/jvm"
	"github.com/perkey/perkey/bench/internal/lab"
	"github.com/perkey/perkey/bench/internal/report"
)

// Options says what a runner runs, and where.
type Options struct {
	Brokers    []string
	Contenders *regexp.Regexp
	Self       string // a program that serves the Go contender whose job follows --job
	Profile    string // a file for the CPU profile of perkey's last run
}

// Runner runs workloads on one cluster.
type Runner struct {
	*lab.Lab
	options  Options
	size     Size
	producer *kgo.Client
	topics   map[backlog]string
	dir      string
	java     *jvm.JVM // nil until a contender needs it
}

// New connects to the brokers.
func New(ctx context.Context, size Size, options Options) (*Runner, error) {
	l, err := lab.New(ctx, options.Brokers)
	if err != nil {
		return nil, err
	}
	r := &Runner{Lab: l, options: options, size: size, topics: map[backlog]string{}}
	r.producer, err = newProducer(options.Brokers)
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	r.dir, err = os.MkdirTemp("", "perkey-bench-")
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Close deletes the runner's topics and files.
func (r *Runner) Close() error {
	defer r.producer.Close()
	return errors.Join(r.Lab.Close(), os.RemoveAll(r.dir))
}

// Run gives each contender a turn in each round. A different one starts each round, so that none gains from its place.
func (r *Runner) Run(w Workload) ([]report.Entry, error) {
	entries := slices.DeleteFunc(slices.Clone(w.entries), func(e entry) bool { return !r.options.Contenders.MatchString(e.name()) })
	for _, e := range entries {
		if w.traffic == nil {
			r.topic(cmp.Or(e.backlog, w.backlog))
		}
	}
	results := make([]report.Entry, len(entries))
	for round := range r.size.Runs {
		for turn := range entries {
			i := (round + turn) % len(entries)
			if round > 0 && (w.Long || entries[i].once) {
				continue
			}
			if err := r.try(w, entries[i], &results[i]); err != nil || r.Err() != nil {
				return nil, fmt.Errorf("%s: %w", entries[i].name(), cmp.Or(context.Cause(r), err))
			}
			fmt.Fprintf(os.Stderr, "%s, round %d: %s\n", w.Name, round+1, results[i].Latest())
		}
	}
	return results, nil
}

// try runs one trial, and adds its figures to a result.
func (r *Runner) try(w Workload, e entry, result *report.Entry) (err error) {
	t := &trial{Runner: r, job: w.job, warmUp: r.size.WarmUp, note: result.Note}
	// With many partitions it takes seconds until all have started.
	if jvm.Has(e.contender) && !e.waits || e.backlog.partitions > 1 {
		t.warmUp = r.size.JVMWarmUp
	}
	var headers []check.Header
	b := cmp.Or(e.backlog, w.backlog)
	if w.traffic != nil {
		headers = w.traffic.schedule(t.warmUp, r.size.Window*4/3)
		b = backlog{records: len(headers), keys: w.traffic.keys, partitions: 1}
	}
	t.job.Contender, t.job.Monitor, t.job.Records, t.job.Keys = e.contender, e.monitor, b.records, b.keys
	result.Name, result.Job, result.Partitions = e.name(), new(t.job), b.partitions

	t.job.Brokers, t.job.Group = strings.Join(r.options.Brokers, ","), r.Name()
	if w.traffic != nil {
		t.job.Input = r.Topic(1)
	} else {
		t.job.Input = r.topic(b)
	}
	if t.job.OnDisk {
		t.job.StateDir, err = diskDir()
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(t.job.StateDir)) }()
	} else if t.job.ExactlyOnce {
		t.job.Output = r.Topic(1)
	}
	if e.contender == contender.Perkey {
		t.job.Profile = r.options.Profile
	}
	if w.profiled {
		t.job.Profile = cmp.Or(t.job.Profile, filepath.Join(r.dir, "profile"))
	}
	var cmd *exec.Cmd
	cmd, result.Settings, err = r.command(w, e, t.job)
	if err == nil {
		err = t.run(cmd, w, headers)
	}
	if err == nil && w.profiled {
		err = noteStages(t.job.Profile, t.note)
	}
	return err
}

// diskDir makes a directory in the user's cache, since TMPDIR may be in memory.
func diskDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err == nil {
		err = os.MkdirAll(cache, 0o755)
	}
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(cache, "perkey-bench-")
}

func (r *Runner) command(w Workload, e entry, job contender.Job) (_ *exec.Cmd, settings map[string]string, err error) {
	if !jvm.Has(e.contender) {
		encoded, err := json.Marshal(job)
		return exec.CommandContext(r, r.options.Self, "--job", string(encoded)), contender.Settings(job), err
	}
	if r.java == nil {
		r.java, err = jvm.New(r, r.dir)
		if err != nil {
			return nil, nil, err
		}
	}
	heap := jvm.Roomy()
	switch {
	case r.size.JVMWarmUp == 0:
		heap = jvm.Brief()
	case w.tightHeap:
		heap = jvm.Tight()
	}
	return r.java.Command(r, job, heap, e.settings)
}
