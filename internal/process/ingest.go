package process

import (
	"errors"
	"fmt"

	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/kafka"
)

// Tasks copies a batch of an input into tasks that have their ordering keys, and returns them with their size.
func (p *Program) Tasks(member *core.Member, input int32, batch kafka.Batch) (tasks []*core.Task, bytes int64) {
	step := &p.Inputs[input].Step
	tasks = make([]*core.Task, len(batch.Records))
	for i := range batch.Records {
		t := member.NewTask(input, &batch.Records[i])
		switch step.Ordering {
		case ByKey:
			t.Order = t.Key
		case ByFunction:
			orderByFunction(step, Delivery{t, batch.TopicPartition})
		case ByPartition:
			t.Order = []byte{}
		case Unordered:
		}
		tasks[i] = t
		bytes += int64(t.Size())
	}
	return tasks, bytes
}

// orderByFunction lets a record whose ordering key cannot be found fail by policy, in no key's queue.
func orderByFunction(step *Step, d Delivery) {
	err := guarded(func() error {
		order, err := step.OrderOf(d)
		if err == nil {
			d.Order = []byte(order)
		}
		return err
	})
	if err != nil {
		d.Fate, d.Cause = core.Fail, fmt.Errorf("finding the ordering key: %w", err)
	}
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
