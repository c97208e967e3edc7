package deadletters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/perkey/perkey/internal/admin"
	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/router"
)

const transactionBytes = 1 << 20

// Options narrows a replay.
type Options struct {
	// Limit, if positive, is the most letters to replay.
	Limit int
	// Execute replays them. Otherwise they are only counted.
	Execute bool
}

// Report describes a replay.
type Report struct {
	Group   string `json:"group"`
	Letters int    `json:"letters"`
	// Timers counts the dead-lettered timers that were passed over.
	Timers   int  `json:"timers_skipped"`
	Executed bool `json:"executed"`
}

type replay struct {
	box
	options Options
	report  Report
	target  kafka.Topic
	writer  *admin.Writer
	byKey   router.Partitioner // set if the app's state has been moved
}

// Replay hands the app those of its dead letters in a topic that no earlier replay has, each partition's in order. The
// copies and the progress are in the same transactions, so it can be killed and run again.
func Replay(ctx context.Context, app admin.App, topic string, o Options) (_ Report, err error) {
	r := &replay{options: o, report: Report{Group: app.Group}}
	if r.target, err = app.Topic(ctx, app.Replays()); errors.Is(err, admin.ErrNotFound) {
		return r.report, fmt.Errorf("%w; start the app with perkey.AcceptReplays(), or `perkey run` with "+
			"--accept-replays, which creates it, and pass --topic-prefix if it has a TopicPrefix", err)
	} else if err != nil {
		return r.report, err
	}
	if o.Execute {
		if err := app.EnsureJournal(ctx, cmp.Or(r.target.Replicas, -1)); err != nil {
			return r.report, err
		}
		if r.writer, err = app.NewWriter(ctx, "replay"); err != nil {
			return r.report, err
		}
		defer r.writer.Close()
	}
	if r.box, err = open(ctx, app, topic); err != nil {
		return r.report, err
	}
	if name, moved := r.journal[admin.JournalPartitioner]; moved {
		if r.byKey, err = admin.Partitioner(name); err != nil {
			return r.report, err
		}
	}
	// The ends are taken first, so that a letter which fails again does not go round within one replay.
	ends := make([]int64, r.topic.Partitions)
	for partition := range r.topic.Partitions {
		if _, ends[partition], err = r.Bounds(ctx, kafka.TopicPartition{Topic: topic, Partition: partition}); err != nil {
			return r.report, err
		}
	}
	for partition := range r.topic.Partitions {
		if err := r.partition(ctx, partition, ends[partition]); err != nil {
			return r.report, err
		}
	}
	r.report.Executed = o.Execute
	return r.report, nil
}

func (r *replay) partition(ctx context.Context, partition int32, end int64) error {
	var copies []kafka.Message
	var size int
	var next int64
	flush := func() error {
		messages := append(copies, r.JournalEntry(r.progressEntry(partition), strconv.FormatInt(next, 10)))
		if copies, size = nil, 0; r.writer == nil || next == 0 {
			return nil
		}
		r.Notify(fmt.Sprintf("replaying: %d so far", r.report.Letters))
		return r.writer.Write(ctx, messages)
	}
	err := r.each(ctx, partition, false, func(letter Letter) error {
		if letter.Offset >= end || r.options.Limit > 0 && r.report.Letters == r.options.Limit {
			return admin.ErrEnough
		}
		if _, timer := letter.Timer(); timer {
			r.report.Timers++
			next = letter.Offset + 1
			return nil
		}
		destination, err := r.destination(letter)
		if err != nil {
			return err
		}
		message := kafka.Message{TopicPartition: destination, Key: letter.Key, Value: letter.Value, Headers: letter.Headers}
		copies, size, next = append(copies, message), size+message.Size(), letter.Offset+1
		if r.report.Letters++; size >= transactionBytes {
			return flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// destination is the partition that has the letter's key's mailbox and state.
func (r *replay) destination(letter Letter) (kafka.TopicPartition, error) {
	tp := kafka.TopicPartition{Topic: r.target.Name}
	if r.byKey != nil && letter.Key != nil {
		tp.Partition = r.byKey(letter.Key, r.target.Partitions)
		return tp, nil
	}
	header, _ := letter.Header("partition")
	number, err := strconv.ParseUint(header, 10, 31)
	if err != nil {
		return tp, admin.Refuse("the letter at offset %d of %s/%d has no valid perkey-partition header, so perkey did "+
			"not write it; delete the records up to it, or replay from another topic", letter.Offset, r.topic.Name,
			letter.Partition)
	}
	if tp.Partition = int32(number); tp.Partition >= r.target.Partitions {
		return tp, admin.Refuse("the letter at offset %d of %s/%d comes from partition %d, which %q lacks; give that "+
			"topic as many partitions as the input", letter.Offset, r.topic.Name, letter.Partition, number, r.target.Name)
	}
	return tp, nil
}
