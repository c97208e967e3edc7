package actors

import (
	"encoding/binary"
	"errors"
	"iter"

	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/internal/process"
	"github.com/perkey/perkey/internal/state"
)

// ListState is a list for each key, which grows at its end and shrinks at its front. Every element is stored by
// itself.
type ListState[T any] struct{ entries[T] }

// List returns the list with a name, which works as for [Value].
func List[T any](name string, c codec.Codec[T], options ...StateOption) *ListState[T] {
	return &ListState[T]{newEntries(state.List, name, c, options)}
}

// bounds says which indexes may have elements. Its entry is named by the bare prefix, and outlives them all, so that
// no index in use is given out again.
type bounds struct {
	first, next uint64
	deadline    int64
}

func (s *ListState[T]) element(index uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte(s.prefix), index))
}

func (s *ListState[T]) readBounds(held process.State) (bounds, error) {
	cell, found, err := held.Get(s.prefix)
	if !found {
		return bounds{}, err
	}
	if len(cell.Payload) != 16 {
		return bounds{}, Permanent(s.describe(state.ErrMalformed))
	}
	return bounds{binary.BigEndian.Uint64(cell.Payload), binary.BigEndian.Uint64(cell.Payload[8:]), cell.Deadline}, nil
}

// update changes the bounds, and the elements with them.
func (s *ListState[T]) update(ctx Context, change func(process.State, *bounds)) {
	held, err := s.hold(ctx)
	if err != nil {
		return
	}
	b, err := s.readBounds(held)
	if err != nil {
		held.Release()
		process.Context(ctx).Fail(err)
		return
	}
	defer held.Release()
	if change(held, &b); b.first == b.next {
		held.Delete(s.prefix)
		return
	}
	payload := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, b.first), b.next)
	held.Put(s.prefix, state.Cell{Deadline: b.deadline, Payload: payload})
}

// Append adds an element at the end. It must not encode as null.
func (s *ListState[T]) Append(ctx Context, v T) {
	payload, err := s.codec.Encode(v)
	if err == nil && payload == nil {
		err = errors.New("a list cannot hold null")
	}
	if err != nil {
		_ = s.doom(ctx, err)
		return
	}
	s.update(ctx, func(held process.State, b *bounds) {
		deadline := held.Deadline(s.lifetime)
		if b.first == b.next || deadline == 0 || b.deadline != 0 && b.deadline < deadline {
			b.deadline = deadline
		}
		held.Put(s.element(b.next), state.Cell{Deadline: deadline, Payload: payload})
		b.next++
	})
}

func (s *ListState[T]) elements(ctx Context, visit func(state.Named) bool) error {
	held, err := s.hold(ctx)
	if err != nil {
		return err
	}
	b, err := s.readBounds(held)
	held.Release()
	if err != nil {
		return err
	}
	return s.scan(ctx, s.element(b.first), s.element(b.next), visit)
}

// All yields the elements that the list has now, oldest first, and ends after an error.
func (s *ListState[T]) All(ctx Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := s.elements(ctx, func(element state.Named) bool {
			v, err := s.decode(ctx, element.Payload)
			return yield(v, err) && err == nil
		})
		if err != nil {
			var zero T
			yield(zero, err)
		}
	}
}

// Shift removes the oldest element and returns it, or reports false if the list is empty.
func (s *ListState[T]) Shift(ctx Context) (v T, found bool, err error) {
	var oldest state.Named
	err = s.elements(ctx, func(element state.Named) bool {
		oldest, found = element, true
		return false
	})
	if !found {
		return v, false, err
	}
	if v, err = s.decode(ctx, oldest.Payload); err != nil {
		return v, false, err
	}
	s.update(ctx, func(held process.State, b *bounds) {
		held.Delete(oldest.Name)
		b.first = binary.BigEndian.Uint64([]byte(oldest.Name[len(s.prefix):])) + 1
	})
	return v, true, nil
}

// Clear removes every element.
func (s *ListState[T]) Clear(ctx Context) { s.clear(ctx) }
