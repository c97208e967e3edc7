package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/offsets"
	"github.com/perkey/perkey/internal/storedpb"
	"github.com/perkey/perkey/internal/wait"
)

// Commit is a group's commit in one partition.
type Commit struct {
	// Position is never nil. If the metadata has none that applies, it has only the committed offset.
	Position *storedpb.Position
	// Unreadable is why perkey's own metadata could not be read, if so.
	Unreadable error
}

// Commits are all of a group's.
type Commits map[kafka.TopicPartition]Commit

// Topics returns the topics that have commits, sorted.
func (cs Commits) Topics() (topics []string) {
	for tp := range cs {
		topics = append(topics, tp.Topic)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// PositionAt returns the position in which everything before an offset is finished, and nothing else.
func PositionAt(topic kafka.Topic, offset int64) *storedpb.Position {
	position := &storedpb.Position{Watermark: offset, End: offset}
	if topic.ID != [16]byte{} {
		position.TopicId = topic.ID[:]
	}
	return position
}

// StableCommits returns the group's commits, after the outcome of any open transaction that holds some.
func (a App) StableCommits(ctx context.Context) (Commits, error) {
	for {
		commits, err := a.commits(kadm.RequireStable(ctx))
		if !errors.Is(err, kerr.UnstableOffsetCommit) {
			return commits, err
		}
		a.Notify("waiting for a member's open transaction to time out")
		if err := wait.Sleep(ctx, 10*pollInterval); err != nil {
			return nil, err
		}
	}
}

func (a App) commits(ctx context.Context) (Commits, error) {
	fetched, err := a.Admin.FetchOffsets(ctx, a.Group)
	if err == nil {
		err = fetched.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("fetching the offsets of group %q: %w", a.Group, err)
	}
	commits := Commits{}
	for _, o := range fetched.Sorted() {
		if o.At < 0 {
			continue
		}
		position, err := offsets.DecodeMetadata(o.Metadata)
		if errors.Is(err, offsets.ErrForeign) {
			err = nil
		}
		if position == nil || position.GetWatermark() != o.At {
			// The done-set of another offset does not apply, but the app still checks the layout of its state.
			position = &storedpb.Position{Watermark: o.At, End: o.At, Changelog: position.GetChangelog()}
		}
		commits[kafka.TopicPartition{Topic: o.Topic, Partition: o.Partition}] = Commit{position, err}
	}
	return commits, nil
}

// Tracker returns which records a commit says are finished, reading the position topic if its done-set is there.
func (a App) Tracker(ctx context.Context, tp kafka.TopicPartition, c Commit) (*offsets.Tracker, error) {
	if c.Unreadable != nil {
		return nil, c.Unreadable
	}
	spill := c.Position.GetSpill()
	if spill == nil {
		return offsets.Resume(c.Position, nil)
	}
	if _, err := a.Topic(ctx, a.positions()); err != nil {
		return nil, fmt.Errorf("its done-set is in the position topic; check --topic-prefix: %w", err)
	}
	pages := offsets.NewSpillReader(offsets.SpillPrefix(tp.Topic, tp.Partition), spill.GetSeries())
	log := kafka.TopicPartition{Topic: a.positions(), Partition: spill.GetPartition()}
	err := a.Read(ctx, log, 0, func(record kafka.Record) error {
		pages.Add(record.Key, record.Value)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return offsets.Resume(c.Position, pages.Pages())
}

// Commit stores positions in one request, which the broker refuses if the group has members.
func (a App) Commit(ctx context.Context, commits Commits) error {
	var all kadm.Offsets
	for tp, c := range commits {
		metadata, err := offsets.EncodeMetadata(c.Position)
		if err != nil {
			return err
		}
		all.Add(kadm.Offset{
			Topic: tp.Topic, Partition: tp.Partition, At: c.Position.GetWatermark(), LeaderEpoch: -1, Metadata: metadata,
		})
	}
	switch err := a.Admin.CommitAllOffsets(ctx, a.Group, all); {
	case errors.Is(err, kerr.UnknownMemberID):
		return Refuse("a member has joined group %q meanwhile; stop it, and run this again", a.Group)
	case err != nil:
		return fmt.Errorf("committing the offsets of group %q: %w", a.Group, err)
	}
	return nil
}
