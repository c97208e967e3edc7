package perkeytest

import (
	"cmp"
	"errors"
	"slices"

	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/offsets"
	"github.com/perkey/perkey/internal/state"
	"github.com/perkey/perkey/persistence"
)

const (
	fetchRecords = 64
	// Positions have all the room that they need, as they do with a position topic.
	metadataLimit = 1 << 30
)

// partition stands in for the partition actor, the poller and the committer of one partition number.
type partition struct {
	kit    *Kit
	number int32

	// What is committed.
	positions []string
	store     persistence.Store
	entries   map[address][]byte

	// What a restart drops.
	core   *core.Partition
	runs   []*core.Run
	probes []*core.Probe
	cut    *core.Cut
}

type address struct{ key, name string }

func (a address) compare(b address) int {
	return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.name, b.name))
}

// move is something that could happen next. Without a seed, the earliest stage goes first.
type move struct {
	stage int
	do    func()
}

const (
	reading = iota
	handling
	committing
)

func (p *partition) start() {
	k := p.kit
	config := core.Config{Number: p.number, Notify: k.notice, Seed: uint64(k.choose(1 << 30))}
	streamTimes := make([]int64, len(p.positions))
	for input, metadata := range p.positions {
		tracker := offsets.At(0)
		if metadata != "" {
			position, err := offsets.DecodeMetadata(metadata)
			k.must(err)
			tracker, err = offsets.Resume(position, nil)
			k.must(err)
			streamTimes[input] = position.GetStreamTime()
		}
		config.Trackers = append(config.Trackers, tracker)
	}
	config.Clocks = k.config.Program.Clocks(streamTimes)
	if k.config.Settings.Changelog != "" {
		config.Store = p.store
	}
	p.core = k.environment.Member.NewPartition(config, k.now)
}

// stop ends the epoch. The runs that follow only close processors.
func (p *partition) stop() {
	p.core.Close()
	p.probes, p.cut = nil, nil
	for p.dispatch(); len(p.runs) > 0; p.dispatch() {
		p.execute()
	}
}

func (p *partition) dispatch() {
	for run := new(core.Run); p.core.Next(run); run = new(core.Run) {
		p.runs = append(p.runs, run)
	}
}

func (p *partition) appendMoves(moves []move, commits bool) []move {
	p.core.SetTime(p.kit.now)
	if r := p.core.NextReread(); r != nil {
		tasks, _, next := p.read(r.Input, r.Offset)
		p.core.Reloaded(r, tasks, next)
		moves = append(moves, move{reading, func() {}}) // there may be more to read again
	}
	p.core.Maintain()
	p.dispatch()
	for probe := p.core.NextProbe(); probe != nil; probe = p.core.NextProbe() {
		p.probes = append(p.probes, probe)
	}

	for i, tracker := range p.core.Trackers {
		input, account := int32(i), p.core.Account
		if tracker.Frontier() < int64(len(p.records(input))) && (!account.Full() || account.Starved() == input) {
			moves = append(moves, move{reading, func() { p.fetch(input, tracker.Frontier()) }})
		}
	}
	if len(p.probes) > 0 {
		moves = append(moves, move{reading, p.answerProbe})
	}
	if len(p.runs) > 0 {
		moves = append(moves, move{handling, p.execute})
	}
	if commits && p.cut != nil {
		moves = append(moves, move{committing, p.commit})
	} else if commits && p.core.Busy() {
		moves = append(moves, move{committing, p.takeCut})
	}
	return moves
}

func (p *partition) topic(input int32) string { return p.kit.config.Program.Inputs[input].Topic }

func (p *partition) records(input int32) []kafka.Record {
	return p.kit.logs[p.topic(input)].partitions[p.number]
}

func (p *partition) read(input int32, from int64) (tasks []*core.Task, bytes, next int64) {
	k, records := p.kit, p.records(input)
	next = min(int64(len(records)), from+int64(fetchRecords>>k.choose(7)))
	tasks, bytes = k.config.Program.Tasks(k.environment.Member, input, kafka.Batch{
		TopicPartition: kafka.TopicPartition{Topic: p.topic(input), Partition: p.number},
		Records:        records[from:next], Next: next,
	})
	return tasks, bytes, next
}

func (p *partition) fetch(input int32, from int64) {
	tasks, bytes, next := p.read(input, from)
	p.core.Account.Charge(bytes)
	p.core.Deliver(input, tasks, next)
}

func (p *partition) answerProbe() {
	probe := p.probes[0]
	p.probes = p.probes[1:]
	p.core.Probed(probe, int64(len(p.records(probe.Input))))
}

func (p *partition) execute() {
	k := p.kit
	i := k.choose(len(p.runs))
	run := p.runs[i]
	p.runs = slices.Delete(p.runs, i, i+1)
	k.runner.Execute(k.t.Context(), run)
	if _, deferred := errors.AsType[*core.Deferral](run.Err); run.Err != nil && !deferred {
		k.failures = append(k.failures, run.Err)
		k.t.Logf("perkeytest: an attempt failed in partition %d: %v", p.number, run.Err)
	}
	p.core.Finished(run)
}

func (p *partition) takeCut() { p.cut = p.core.Cut(core.CutOptions{MetadataLimit: metadataLimit}) }

func (p *partition) writeEffects() {
	k := p.kit
	for _, m := range p.cut.Outputs {
		record := kafka.Record{Key: m.Key, Value: m.Value, Headers: m.Headers, Timestamp: k.now.UnixMilli()}
		k.append(m.Topic, m.Partition, record)
	}
	writes, err := state.Indexed(p.store, p.cut.Writes)
	k.must(err)
	k.must(p.store.Apply(writes, nil))
	for _, w := range p.cut.Writes {
		if p.entries[address{w.Key, w.Name}] = w.Value; w.Value == nil {
			delete(p.entries, address{w.Key, w.Name})
		}
	}
}

func (p *partition) commit() {
	p.writeEffects()
	for input, snapshot := range p.cut.Positions {
		metadata, err := offsets.EncodeMetadata(snapshot.Position)
		p.kit.must(err)
		p.positions[input] = metadata
	}
	p.core.Committed(p.cut)
	p.cut = nil
}
