package admin

import (
	"context"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/storedpb"
)

const tombstonesPerTransaction = 20_000

// WithChangelog returns the commit with another description of its state.
func (c Commit) WithChangelog(changelog *storedpb.Changelog) Commit {
	position := proto.CloneOf(c.Position)
	position.Changelog = changelog
	return Commit{Position: position}
}

// clearState deletes the state of the partition numbers in moved, and makes moved say so. It writes tombstones, since
// those reach local stores too.
func (a App) clearState(ctx context.Context, changelog kafka.Topic, old, moved Commits) error {
	numbers := map[int32]bool{}
	for tp := range moved {
		numbers[tp.Partition] = true
	}
	for tp, c := range old {
		if _, ok := moved[tp]; !ok && numbers[tp.Partition] {
			moved[tp] = c // an input that stays where it is shares the state
		}
	}
	describe := func(number int32, state *storedpb.Changelog) {
		for tp, c := range moved {
			if tp.Partition == number {
				moved[tp] = c.WithChangelog(state)
			}
		}
	}
	// Until the last commit, this end, which no changelog reaches, keeps the app from running on half of its state.
	for number := range numbers {
		if describe(number, nil); number < changelog.Partitions {
			describe(number, &storedpb.Changelog{End: math.MaxInt64, Partitions: changelog.Partitions})
		}
	}
	if changelog.Partitions == 0 {
		return nil
	}
	writer, err := a.NewWriter(ctx, "state")
	if err != nil {
		return err
	}
	defer writer.Close()
	if err := a.Commit(ctx, moved); err != nil {
		return err
	}
	for number := range changelog.Partitions {
		if !numbers[number] {
			continue
		}
		tp := kafka.TopicPartition{Topic: changelog.Name, Partition: number}
		if err := a.deleteEntries(ctx, writer, tp); err != nil {
			return err
		}
		_, end, err := a.Bounds(ctx, tp)
		if err != nil {
			return err
		}
		describe(number, &storedpb.Changelog{End: end, Partitions: changelog.Partitions})
	}
	return nil
}

func (a App) deleteEntries(ctx context.Context, writer *Writer, tp kafka.TopicPartition) error {
	a.Notify("clearing " + tp.String())
	live := map[string]struct{}{}
	err := a.ReadChangelog(ctx, tp, func(_ []byte, record kafka.Record) error {
		if record.Value == nil {
			delete(live, string(record.Key))
		} else {
			live[string(record.Key)] = struct{}{}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for keys := range slices.Chunk(slices.Collect(maps.Keys(live)), tombstonesPerTransaction) {
		tombstones := make([]kafka.Message, len(keys))
		for i, key := range keys {
			tombstones[i] = kafka.Message{TopicPartition: tp, Key: []byte(key)}
		}
		if err := writer.Write(ctx, tombstones); err != nil {
			return err
		}
	}
	return nil
}
