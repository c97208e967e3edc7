package process

import (
	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/kafka"
)

// Forward returns a later step's context and processor, and the record that the attempt is about. For a timer that is
// a record with its key and its time, and an offset of -1.
func (c Context) Forward(name string) (Context, Processor, Delivery, error) {
	s, err := c.enter()
	if err != nil {
		return c, nil, Delivery{}, err
	}
	var d Delivery
	if s.alarm == nil {
		d = s.delivery()
	} else {
		record := kafka.Record{Key: s.alarm.Key, Offset: -1, Timestamp: s.alarm.At}
		d.Task = &core.Task{Record: record, Failures: s.task.Failures}
		d.Partition = s.run.Partition.Number
	}
	number, declared := s.Program.Numbers[name]
	if s.mu.Unlock(); !declared {
		return c, nil, d, misuse("the processor forwards to %q, which it did not declare; pass the step to Uses", name)
	}
	c.step = number
	processor, err := c.processor(d.Key)
	return c, processor, d, err
}

// HandlerCap returns how many calls the member may run at once.
func (c Context) HandlerCap() int { return int(c.scope.Member.Limits.Handlers.Load()) }
