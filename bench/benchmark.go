package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/perkey/perkey/bench/internal/contender"
	"github.com/perkey/perkey/bench/internal/lab"
	"github.com/perkey/perkey/bench/internal/nexmark"
	"github.com/perkey/perkey/bench/internal/race"
	"github.com/perkey/perkey/bench/internal/report"
	"github.com/perkey/perkey/bench/internal/solo"
	"github.com/perkey/perkey/internal/testing/kafkarig"
)

func (f *flags) benchmark(ctx context.Context) error {
	results, err := report.Load(f.out)
	if err != nil {
		return err
	}
	const unfetched = "it could not be fetched where this benchmark was written"
	results.NotMeasured = map[string]string{"Decaton": unfetched, report.Goka: unfetched}
	if !f.redraw {
		err = f.measure(ctx, results)
	}
	if len(results.Workloads) == 0 {
		return errors.Join(err, fmt.Errorf("there are no results in %s", f.out))
	}
	fmt.Print(results.Markdown())
	return errors.Join(err, results.Save(f.out), results.Draw(f.out))
}

// measure saves the results after each workload. One that fails is left out, and the others still run.
func (f *flags) measure(ctx context.Context, results *report.Results) (err error) {
	workloads, scenarios, err := f.chosen()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	run, err := f.describe(self)
	if err != nil {
		return err
	}
	if f.brokers == "" {
		cluster, startErr := kafkarig.Start(ctx, kafkarig.Options{ProductionJVM: true})
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, cluster.Close()) }()
		f.brokers = strings.Join(cluster.Brokers(), ",")
	}
	keep := func(name, about string, entries []report.Entry, failure error) {
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		}
		// A Nexmark query that fails leaves the figures of the others.
		if len(entries) > 0 && len(entries[0].Figures) > 0 {
			results.Merge(report.Workload{Name: name, About: about, Entries: entries}, run)
			err = errors.Join(err, results.Save(f.out))
		}
		fmt.Fprintf(os.Stderr, "%s ended at %v\n", name, time.Since(run.Began).Round(time.Second))
	}

	runner, err := race.New(ctx, f.size(), race.Options{
		Brokers: strings.Split(f.brokers, ","), Contenders: &f.contenders, Self: self, Profile: f.profile,
	})
	if err != nil {
		return err
	}
	// The scenarios go first: deleting the workloads' large topics would keep the broker busy under them.
	for _, s := range scenarios {
		if ctx.Err() == nil {
			entries, failure := f.runScenario(ctx, self, s)
			keep(s.Name, s.About, entries, failure)
		}
	}
	if f.wants(nexmark.Name, true) && ctx.Err() == nil {
		entries, failure := nexmark.Run(ctx, strings.Split(f.brokers, ","), nexmark.Options{
			Queries: &f.queries, Events: f.size().Events, Seed: 1, WarmUp: f.size().JVMWarmUp > 0, Self: self, Profile: f.profile,
		})
		keep(nexmark.Name, nexmark.About, entries, failure)
	}
	for _, w := range workloads {
		if runner.Err() == nil {
			entries, failure := runner.Run(w)
			keep(w.Name, w.About, entries, failure)
		}
	}
	return errors.Join(err, runner.Close())
}

// wants reports whether a workload is to run. One that takes minutes does so only if --only names it.
func (f *flags) wants(name string, long bool) bool {
	return f.only.MatchString(name) && !f.skip.MatchString(name) && (!long || f.only.String() != "")
}

func (f *flags) chosen() (workloads []race.Workload, scenarios []solo.Scenario, err error) {
	names := []string{nexmark.Name}
	for _, w := range race.Workloads(f.size()) {
		names = append(names, w.Name)
		if f.wants(w.Name, w.Long) && w.Has(&f.contenders) {
			workloads = append(workloads, w)
		}
	}
	for _, s := range solo.Scenarios() {
		names = append(names, s.Name)
		if f.wants(s.Name, s.OnRequest) && f.contenders.MatchString(contender.Perkey) {
			scenarios = append(scenarios, s)
		}
	}
	if len(workloads)+len(scenarios) == 0 && !f.wants(nexmark.Name, true) {
		err = fmt.Errorf("nothing matches --only, --skip and --contenders; the workloads are %s", strings.Join(names, ", "))
	}
	return workloads, scenarios, err
}

func (f *flags) describe(self string) (report.Run, error) {
	run := report.Run{Began: time.Now().UTC().Truncate(time.Second), Size: f.size().Name, Go: runtime.Version(), Cores: runtime.NumCPU()}
	program, err := os.ReadFile(self)
	if err != nil {
		return run, err
	}
	run.Build = fmt.Sprintf("%.6x", sha256.Sum256(program))
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return run, fmt.Errorf("the benchmark needs Linux: %w", err)
	}
	cpus, err := fs.CPUInfo()
	if len(cpus) > 0 {
		run.CPU = cpus[0].ModelName
	}
	return run, err
}

func (f *flags) runScenario(ctx context.Context, self string, s solo.Scenario) (entries []report.Entry, err error) {
	cmd := exec.CommandContext(ctx, self, slices.Concat(os.Args[1:], []string{"--brokers", f.brokers, "--scenario", s.Name})...)
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it deletes its topics
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &entries)
	}
	return entries, err
}

// serveScenario is the other end of runScenario.
func (f *flags) serveScenario(ctx context.Context) error {
	scenarios := solo.Scenarios()
	i := slices.IndexFunc(scenarios, func(s solo.Scenario) bool { return s.Name == f.scenario })
	if i < 0 {
		return fmt.Errorf("there is no scenario %q", f.scenario)
	}
	stop, err := lab.Profile(f.profile)
	if err != nil {
		return err
	}
	defer stop()
	entries, err := scenarios[i].Run(ctx, strings.Split(f.brokers, ","), f.size().Runs, f.size().Scale)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(entries)
}
