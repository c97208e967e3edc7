package process

import (
	"context"
	"errors"

	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/state"
)

// Query calls read with a context that sees one key's state in a store, and can change nothing.
func Query(ctx context.Context, env *Environment, store state.Reader, key []byte, read func(Context) error) (err error) {
	s := &scope{Environment: env, task: new(core.Task), run: &core.Run{
		Partition: &core.Partition{Config: core.Config{Store: store}}, Key: &core.Key{Name: string(key)},
	}}
	defer func() {
		if err = s.conclude(err); err == nil && !s.effect.Empty() {
			err = errors.New("a query only reads: its writes, timers and outputs were dropped")
		}
	}()
	return read(Context{Context: ctx, scope: s})
}
