package actors

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/internal/process"
)

// Bind is perkey's own wiring. Do not call it.
func (f Factory[K, V]) Bind(keys codec.Codec[K], values codec.Codec[V]) (process.Step, error) {
	switch {
	case f.err != nil:
		return process.Step{}, f.err
	case f.process == nil && f.perKey == nil:
		return process.Step{}, errors.New("it has no processor; make one with actors.Func or actors.PerKey")
	case keys == nil || values == nil:
		return process.Step{}, errors.New("it needs a codec for keys and one for values")
	}
	shared := &typed[K, V]{keys: keys, values: values, process: f.process, onTimer: f.onTimer}
	step := process.Step{Ordering: f.ordering, Uses: f.uses, Timers: f.timers || f.onTimer != nil}
	step.OrderOf = func(d process.Delivery) (string, error) {
		record, err := shared.decode(d)
		if err != nil {
			return "", err
		}
		return f.orderOf(record), nil
	}
	if f.perKey == nil {
		step.Shared = shared
	} else {
		step.New = func(ctx process.Context, key []byte) (process.Processor, error) {
			return shared.instance(Context(ctx), key, f.perKey)
		}
	}
	return step, nil
}

// inspect reports whether P handles timers. An optional method with the wrong signature would never be called, so it
// is an error.
func inspect[K, P any]() (timers bool, err error) {
	p := reflect.TypeFor[P]()
	for _, optional := range []reflect.Type{
		reflect.TypeFor[initializer](), reflect.TypeFor[timerHandler[K]](), reflect.TypeFor[io.Closer](),
	} {
		method := optional.Method(0)
		_, has := p.MethodByName(method.Name)
		if !has {
			_, has = reflect.PointerTo(p).MethodByName(method.Name)
		}
		if has && !p.Implements(optional) {
			return false, fmt.Errorf("%v needs its %s to be a %v, with a receiver of that type", p, method.Name, method.Type)
		}
	}
	return p.Implements(reflect.TypeFor[timerHandler[K]]()), nil
}

// typed decodes for a processor.
type typed[K, V any] struct {
	keys    codec.Codec[K]
	values  codec.Codec[V]
	process func(Context, Record[K, V]) error
	onTimer func(Context, Timer[K]) error
	closer  io.Closer
}

func (t *typed[K, V]) instance(ctx Context, rawKey []byte, create func(K) Processor[K, V]) (process.Processor, error) {
	key, err := decode(t.keys, rawKey, "key")
	if err != nil {
		return nil, err
	}
	processor, own := create(key), *t
	own.process = processor.Process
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
	record, err := t.decode(d)
	if err != nil {
		return err
	}
	return t.process(Context(ctx), record)
}

func (t *typed[K, V]) Fire(ctx process.Context, alarm process.Alarm) error {
	key, err := decode(t.keys, alarm.Key, "key")
	if err != nil {
		return err
	}
	return t.onTimer(Context(ctx), Timer[K]{
		Key: key, Name: alarm.Name, At: time.UnixMilli(alarm.At), Partition: alarm.Partition, Attempt: alarm.Attempt,
		id: alarm.ID,
	})
}

func (t *typed[K, V]) Close() error {
	if t.closer == nil {
		return nil
	}
	return t.closer.Close()
}

func (t *typed[K, V]) decode(d process.Delivery) (r Record[K, V], err error) {
	r.NullKey, r.NullValue, r.Headers = d.Key == nil, d.Value == nil, d.Headers
	r.Topic, r.Partition, r.Offset, r.Timestamp = d.Topic, d.Partition, d.Offset, time.UnixMilli(d.Timestamp)
	r.Attempt = int(d.Failures) + 1
	if r.Key, err = decode(t.keys, d.Key, "key"); err == nil {
		r.Value, err = decode(t.values, d.Value, "value")
	}
	return r, err
}

func decode[T any](c codec.Codec[T], data []byte, what string) (v T, err error) {
	if data == nil {
		return v, nil
	}
	if v, err = c.Decode(data); err != nil {
		err = Permanent(fmt.Errorf("decoding the %s: %w", what, err))
	}
	return v, err
}
