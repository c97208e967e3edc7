package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/state"
	"github.com/perkey/perkey/internal/wait"
)

// ErrEnough, from a visitor, ends a reading without an error.
var ErrEnough = errors.New("enough")

// Bounds returns a log's first offset and its high watermark.
func (c *Cluster) Bounds(ctx context.Context, tp kafka.TopicPartition) (start, end int64, err error) {
	return c.client.Bounds(ctx, tp)
}

// Read visits the committed records of a log, from an offset or the log's start up to the high watermark as it is now.
// It waits for the outcome of any transaction that is open below that.
func (c *Cluster) Read(ctx context.Context, tp kafka.TopicPartition, from int64, visit func(kafka.Record) error) error {
	start, end, err := c.Bounds(ctx, tp)
	if err != nil {
		return err
	}
	movedAt := time.Now()
	for from = max(from, start); from < end; {
		batch, err := c.client.Fetch(ctx, tp, from)
		if err != nil {
			return err
		}
		for _, record := range batch.Records {
			if record.Offset >= end {
				return nil
			}
			if err := visit(record); errors.Is(err, ErrEnough) {
				return nil
			} else if err != nil {
				return err
			}
		}
		if batch.Next > from {
			from, movedAt = batch.Next, time.Now()
			continue
		}
		if time.Since(movedAt) > 2*time.Second {
			c.Notify(fmt.Sprintf("waiting for an open transaction in %v to end or time out", tp))
		}
		if err := wait.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
	return nil
}

// ReadChangelog is Read for a whole partition of a changelog. It gives each record with the key whose state it is.
func (c *Cluster) ReadChangelog(
	ctx context.Context, tp kafka.TopicPartition, visit func(key []byte, record kafka.Record) error,
) error {
	return c.Read(ctx, tp, 0, func(record kafka.Record) error {
		key, _, err := state.SplitChangelogKey(record.Key)
		if err != nil {
			return Refuse("the record at offset %d of changelog %v cannot be read: %w; upgrade perkey, or check the "+
				"topic prefix", record.Offset, tp, err)
		}
		return visit(key, record)
	})
}
