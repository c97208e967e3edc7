package process

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/kafka"
)

// Ingest copies a batch of an input into a parcel, and finds each record's ordering key.
//
// No record may pass one whose ordering key or event time is not known yet. So if a codec fails for now, Ingest calls
// retry, which calls its argument until that succeeds. If retry gives up, nothing from this batch on may be delivered.
func (p *Program) Ingest(
	member *core.Member, input int32, batch kafka.Batch, retry func(func() error) error,
) (*core.Parcel, error) {
	in, parcel, t := &p.Inputs[input], member.NewParcel(batch.Records...), new(core.Task)
	for i := range batch.Records {
		t.Record, t.Input, t.Step = batch.Records[i], input, input
		t.Order, t.Fate, t.Cause = nil, core.Handle, nil
		step := &in.Step
		if in.Replay {
			step = p.replayed(t)
		}
		if step.Filter != nil && !filter(step, t) {
			member.Counts.Filtered.Add(1)
			continue
		}
		t.Grouping, t.Event = step.Grouping, t.Timestamp
		switch step.Ordering {
		case ByKey:
			t.Order = t.Key
		case ByPartition:
			t.Order = []byte{}
		case ByFunction, Unordered:
		}
		if step.Ordering == ByFunction || step.TimeOf != nil {
			// A codec may keep its argument, and the fetch buffer is used again.
			t.Key, t.Value, t.Headers = bytes.Clone(t.Key), bytes.Clone(t.Value), cloneHeaders(t.Headers)
			if err := place(step, Delivery{Task: t, TopicPartition: batch.TopicPartition}, retry); err != nil {
				return nil, err
			}
		}
		if in.Hashed != nil && t.Key != nil {
			p.checkHash(in, t, batch.Partition)
		}
		if p.MaxHops > 0 {
			p.checkHops(t)
		}
		parcel.Add(t)
	}
	return parcel, nil
}

func doom(t *core.Task, err error) {
	if t.Fate == core.Handle {
		t.Fate, t.Cause = core.Fail, err
	}
}

func filter(step *Step, t *core.Task) bool {
	keep := true
	if err := guarded(func() error { keep = step.Filter(t.Headers); return nil }); err != nil {
		doom(t, fmt.Errorf("filtering: %w", err))
	}
	return keep
}

// place gives a task its ordering key and event time. One for which that fails is left to fail by policy: with no
// ordering key it is in no key's queue, and with no event time it moves no clock.
func place(step *Step, d Delivery, retry func(func() error) error) error {
	err := extract(step, d)
	if codec.IsTemporary(err) {
		gaveUp := retry(func() error {
			if err = extract(step, d); codec.IsTemporary(err) {
				return err
			}
			return nil
		})
		if gaveUp != nil {
			return gaveUp
		}
	}
	if err != nil {
		doom(d.Task, err)
	}
	return nil
}

// extract calls the user's functions of a record.
func extract(step *Step, d Delivery) (err error) {
	if step.Ordering == ByFunction {
		var order string
		if err = guarded(func() (err error) { order, err = step.OrderOf(d); return err }); err != nil {
			err = fmt.Errorf("finding the ordering key: %w", err)
		} else {
			d.Order = []byte(order)
		}
	}
	if step.TimeOf != nil {
		d.Event = 0
		if failure := guarded(func() (err error) { d.Event, err = step.TimeOf(d); return err }); failure != nil {
			err = cmp.Or(err, fmt.Errorf("finding the event time: %w", failure))
		}
	}
	return err
}

func (p *Program) checkHash(in *Input, t *core.Task, partition int32) {
	want := int32(-1)
	err := guarded(func() error { want = p.Partitioner(t.Key, in.Hashed.limits.Load().Partitions); return nil })
	if want != partition {
		doom(t, errors.Join(err, misuse("its key belongs in partition %d by the app's partitioner, so the key "+
			"would have two states; set the Partitioner to that of the topic's producers, or pass the records "+
			"through a Channel", want)))
	}
}

// replayed finds the step that gave a dead letter up.
func (p *Program) replayed(t *core.Task) *Step {
	name, _ := kafka.LastHeader(t.Headers, "perkey-topic")
	number := slices.IndexFunc(p.Inputs, func(in Input) bool { return in.Topic == string(name) && !in.Replay })
	if number < 0 {
		doom(t, errors.New("a replayed record has no perkey-topic header that names one of the app's inputs"))
		return &p.Inputs[t.Input].Step
	}
	t.Step = int32(number)
	return &p.Inputs[number].Step
}

// guarded turns a panic in the user's code into an error.
func guarded(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = errors.Join(err, newPanicError(value))
		}
	}()
	return call()
}
