package commit

import (
	"context"

	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/offsets"
	"github.com/perkey/perkey/internal/state"
	"github.com/perkey/perkey/internal/storedpb"
)

// appender adds some of a part's messages.
type appender func([]kafka.Message, *Part) ([]kafka.Message, error)

// produce sends the messages of every part, and notes where each one's state ends.
func (r *round) produce(ctx context.Context, kinds ...appender) (err error) {
	defer func() {
		clear(r.messages)
		r.messages = r.messages[:0]
	}()
	for _, p := range r.parts {
		for _, appendTo := range kinds {
			if r.messages, err = appendTo(r.messages, p); err != nil {
				return err
			}
		}
	}
	if len(r.messages) == 0 {
		if !r.ExactlyOnce {
			return nil
		}
		// A client ends only a transaction in which it has produced.
		number := r.parts[0].Number
		r.messages = append(r.messages, kafka.Message{
			TopicPartition: r.positionsOf(number), Key: offsets.SpillPrefix(r.Inputs[0], number), Value: []byte{},
		})
	}
	ends, err := r.Client.Produce(ctx, r.messages)
	if err != nil {
		return err
	}
	for _, p := range r.parts {
		if p.Copy != nil {
			p.changelogEnd = max(p.changelogEnd, ends[p.Copy.tp])
		}
	}
	return nil
}

func (*round) appendOutputs(messages []kafka.Message, p *Part) ([]kafka.Message, error) {
	return append(messages, p.Cut.Outputs...), nil
}

func (*round) appendState(messages []kafka.Message, p *Part) ([]kafka.Message, error) {
	size := 0
	for _, w := range p.Cut.Writes {
		size += state.ChangelogKeySize(w.Key, w.Name)
	}
	keys := make([]byte, 0, size)
	for _, w := range p.Cut.Writes {
		key := state.AppendChangelogKey(keys, w.Key, w.Name)
		keys = key[len(key):]
		messages = append(messages, kafka.Message{TopicPartition: p.Copy.tp, Key: key, Value: w.Value})
	}
	return messages, nil
}

func (r *round) positionsOf(number int32) kafka.TopicPartition {
	return kafka.TopicPartition{Topic: r.Positions, Partition: number % r.Catalog.Topic(r.Positions).Partitions}
}

// appendPositions adds the changes to the done-sets that are too large for commit metadata.
func (r *round) appendPositions(messages []kafka.Message, p *Part) ([]kafka.Message, error) {
	for input, snapshot := range p.Cut.Positions {
		spill := snapshot.Position.GetSpill()
		if spill == nil && len(snapshot.Deleted) == 0 {
			continue
		}
		// The pages stay where they are, even if the position topic gains partitions.
		if p.spilledTo[input] == nil {
			p.spilledTo[input] = new(r.positionsOf(p.Number))
		}
		tp, prefix := *p.spilledTo[input], offsets.SpillPrefix(r.Inputs[input], p.Number)
		for _, number := range snapshot.Deleted {
			messages = append(messages, kafka.Message{TopicPartition: tp, Key: offsets.SpillKey(prefix, number)})
		}
		for _, page := range snapshot.Written {
			value, err := offsets.SpillValue(spill.GetSeries(), page)
			if err != nil {
				return nil, &Halt{err}
			}
			messages = append(messages, kafka.Message{TopicPartition: tp, Key: offsets.SpillKey(prefix, page.GetNumber()), Value: value})
		}
		if spill != nil {
			spill.Partition = tp.Partition
		}
	}
	return messages, nil
}

func (r *round) commits() (commits []kafka.Commit, err error) {
	layout := r.Catalog.Topic(r.Changelog).Partitions
	for _, p := range r.parts {
		for input, snapshot := range p.Cut.Positions {
			position := snapshot.Position
			if position == nil {
				continue
			}
			if position.TopicId = p.topicIDs[input]; p.Copy != nil {
				position.Changelog = &storedpb.Changelog{End: p.changelogEnd, Partitions: layout}
			}
			metadata, err := offsets.EncodeMetadata(position)
			if err != nil {
				return nil, &Halt{err}
			}
			commits = append(commits, kafka.Commit{
				TopicPartition: kafka.TopicPartition{Topic: r.Inputs[input], Partition: p.Number},
				Offset:         position.GetWatermark(), Metadata: metadata,
			})
		}
	}
	return commits, nil
}
