package actors

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/process"
)

// typed decodes for a processor.
type typed[K, V any] struct {
	keys    codec.Codec[K]
	values  codec.Codec[V]
	process func(Context, Record[K, V]) error
	onTimer func(Context, Timer[K]) error
	batch   func(Context, []Record[K, V]) error
	closer  io.Closer

	middleware []Middleware[K, V]
}

func (t *typed[K, V]) wrap(handler Handler[K, V]) Handler[K, V] {
	for _, middleware := range slices.Backward(t.middleware) {
		handler = middleware(handler)
	}
	return handler
}

func (t *typed[K, V]) instance(ctx Context, rawKey []byte, create func(K) Processor[K, V]) (process.Processor, error) {
	key, err := decode(t.keys, rawKey, "key")
	if err != nil {
		return nil, err
	}
	processor, own := create(key), *t
	own.process = t.wrap(processor.Process)
	own.closer, _ = processor.(io.Closer)
	if handler, ok := processor.(timerHandler[K]); ok && own.onTimer == nil {
		own.onTimer = handler.OnTimer
	}
	if i, ok := processor.(initializer); ok {
		if err := i.Init(ctx); err != nil {
			return nil, err
		}
	}
	return &own, nil
}

func (t *typed[K, V]) Process(ctx process.Context, d process.Delivery) error {
	if t.batch != nil {
		return t.processBatch(ctx, d)
	}
	record, err := t.decode(d)
	if err != nil {
		return err
	}
	return t.process(Context(ctx), record)
}

func (t *typed[K, V]) processBatch(ctx process.Context, d process.Delivery) (err error) {
	tasks := d.Batch
	if tasks == nil {
		tasks = []*core.Task{d.Task}
	}
	records := make([]Record[K, V], len(tasks))
	for i, task := range tasks {
		d.Task = task
		if records[i], err = t.decode(d); err != nil {
			return err
		}
		records[i].Attempt = records[0].Attempt
	}
	return t.batch(Context(ctx), records)
}

func (t *typed[K, V]) Fire(ctx process.Context, alarm process.Alarm) error {
	key, err := decode(t.keys, alarm.Key, "key")
	if err != nil {
		return err
	}
	return t.onTimer(Context(ctx), Timer[K]{
		Key: key, Name: alarm.Name, At: time.UnixMilli(alarm.At), Partition: alarm.Partition, Attempt: alarm.Attempt,
		EventTime: alarm.EventTime, id: alarm.ID,
	})
}

func (t *typed[K, V]) Close() error {
	if t.closer == nil {
		return nil
	}
	return t.closer.Close()
}

// describe fills in all of a record but its value.
func (t *typed[K, V]) describe(r *Record[K, V], d process.Delivery) (err error) {
	r.NullKey, r.Headers, r.Attempt = d.Key == nil, d.Headers, int(d.Failures)+1
	r.Topic, r.Partition, r.Offset, r.Timestamp = d.Topic, d.Partition, d.Offset, time.UnixMilli(d.Timestamp)
	r.Key, err = decode(t.keys, d.Key, "key")
	return err
}

func (t *typed[K, V]) decode(d process.Delivery) (r Record[K, V], err error) {
	if err = t.describe(&r, d); err == nil {
		r.NullValue = d.Value == nil
		r.Value, err = decode(t.values, d.Value, "value")
	}
	return r, err
}

func decode[T any](c codec.Codec[T], data []byte, what string) (v T, err error) {
	if data == nil {
		return v, nil
	}
	if v, err = c.Decode(data); err != nil {
		err = process.CodecFailure(fmt.Errorf("decoding the %s: %w", what, err))
	}
	return v, err
}
