package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/perkey/perkey/internal/kafka"
)

// The offsets that stand for either end of a log.
const (
	Latest   = -1
	Earliest = -2
)

// Reset says where to move a group.
type Reset struct {
	// Time, if set, means the first record from then on. Otherwise Offset holds.
	Time   time.Time
	Offset int64
	// Topics and Partitions narrow the reset. By default it covers every input but the app's own.
	Topics     []string
	Partitions []int32
	// An app with state needs one of these.
	KeepState, ClearState bool
	// Execute makes the change. Otherwise it is only described.
	Execute bool
}

// ResetReport describes a reset.
type ResetReport struct {
	Group string `json:"group"`
	Moves []Move `json:"partitions"`
	// State is "none", "kept", "cleared" or, if the changelog does not exist, "forgotten".
	State    string `json:"state"`
	Executed bool   `json:"executed"`
}

// Move is the reset of one partition.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      *int64 `json:"from"`
	To        int64  `json:"to"`
}

// Reset moves a stopped group's positions, and drops their done-sets.
func (a App) Reset(ctx context.Context, r Reset) (ResetReport, error) {
	report := ResetReport{Group: a.Group}
	if err := a.RequireStopped(ctx); err != nil {
		return report, err
	}
	old, err := a.StableCommits(ctx)
	if err != nil {
		return report, err
	}
	if len(r.Topics) == 0 {
		r.Topics = slices.DeleteFunc(old.Topics(), a.OwnsInput)
	}
	if len(r.Topics) == 0 {
		return report, fmt.Errorf("%w, or name its inputs with --topic", a.unknownGroup())
	}
	moved := Commits{}
	for _, name := range r.Topics {
		moves, err := a.planReset(ctx, r, name, old, moved)
		if err != nil {
			return report, err
		}
		report.Moves = append(report.Moves, moves...)
	}
	changelog, err := a.Topic(ctx, a.Changelog())
	if err != nil && !errors.Is(err, ErrNotFound) {
		return report, err
	}
	if report.State, err = a.fateOfState(r, old, changelog); err != nil || !r.Execute {
		return report, err
	}
	if r.ClearState {
		err = a.clearState(ctx, changelog, old, moved)
	}
	if err == nil {
		err = a.Commit(ctx, moved)
	}
	report.Executed = err == nil
	return report, err
}

func (a App) fateOfState(r Reset, old Commits, changelog kafka.Topic) (string, error) {
	hasState := func(c Commit) bool { return c.Position.GetChangelog() != nil }
	switch {
	case changelog.Partitions == 0 && !slices.ContainsFunc(slices.Collect(maps.Values(old)), hasState):
		return "none", nil
	case r.KeepState:
		return "kept", nil
	case !r.ClearState:
		return "", Refuse("group %q has state; add --keep-state, so that records which are handled again apply to it a "+
			"second time, or --clear-state, which deletes it and its timers", a.Group)
	case changelog.Partitions == 0:
		return "forgotten", nil
	}
	return "cleared", nil
}

// planReset adds a topic's new positions to moved.
func (a App) planReset(ctx context.Context, r Reset, name string, old, moved Commits) (moves []Move, err error) {
	topic, err := a.Topic(ctx, name)
	if err != nil {
		return nil, err
	}
	partitions, err := Select(topic, r.Partitions)
	if err != nil {
		return nil, err
	}
	targets, err := a.Locate(ctx, name, partitions, r.Offset, r.Time)
	if err != nil {
		return nil, err
	}
	for _, number := range partitions {
		tp := kafka.TopicPartition{Topic: name, Partition: number}
		move, position := Move{Topic: name, Partition: number, To: targets[number]}, PositionAt(topic, targets[number])
		if c, committed := old[tp]; committed {
			move.From, position.Changelog = new(c.Position.GetWatermark()), c.Position.GetChangelog()
		}
		moves, moved[tp] = append(moves, move), Commit{Position: position}
	}
	return moves, nil
}

// Select returns the partitions that were asked for in order, or all of a topic's if none were.
func Select(topic kafka.Topic, asked []int32) (partitions []int32, err error) {
	for _, number := range asked {
		if number < 0 || number >= topic.Partitions {
			return nil, Errorf(ErrNotFound, "topic %q has no partition %d; its last is %d",
				topic.Name, number, topic.Partitions-1)
		}
	}
	for number := range topic.Partitions {
		if len(asked) == 0 || slices.Contains(asked, number) {
			partitions = append(partitions, number)
		}
	}
	return partitions, nil
}

// Locate returns for each partition the offset that a time stands for, or else an offset, Earliest or Latest.
func (c *Cluster) Locate(
	ctx context.Context, topic string, partitions []int32, offset int64, at time.Time,
) (map[int32]int64, error) {
	located := map[int32]int64{}
	if !at.IsZero() {
		listed, err := c.Admin.ListOffsetsAfterMilli(ctx, max(0, at.UnixMilli()), topic)
		if err = cmp.Or(err, listed.Error()); err != nil {
			return nil, fmt.Errorf("looking up a time in topic %q: %w", topic, err)
		}
		for _, number := range partitions {
			found, ok := listed.Lookup(topic, number)
			if !ok || found.Offset < 0 {
				return nil, fmt.Errorf("the broker gave no offset for that time in %s/%d; try again", topic, number)
			}
			located[number] = found.Offset
		}
		return located, nil
	}
	for _, number := range partitions {
		tp := kafka.TopicPartition{Topic: topic, Partition: number}
		switch start, end, err := c.Bounds(ctx, tp); {
		case err != nil:
			return nil, err
		case offset == Earliest:
			located[number] = start
		case offset == Latest:
			located[number] = end
		case offset < start || offset > end:
			return nil, Refuse("offset %d is outside %v, which runs from %d to %d; choose another, or narrow the "+
				"command with --partition", offset, tp, start, end)
		default:
			located[number] = offset
		}
	}
	return located, nil
}
