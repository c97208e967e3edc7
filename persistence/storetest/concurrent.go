package storetest

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/assert"

	"github.com/perkey/perkey/persistence"
)

// A reader may see any part of an Apply, but nothing older than the last that returned, nothing that was never written,
// and no gap where an entry has been all along.
func readsWorkDuringApply(t *subject) {
	const keys, rounds = 50, 200
	s := t.open("store")
	var applied atomic.Int64
	apply := func(round int64) {
		var writes []persistence.Write
		for k := range keys {
			key, value := strconv.Itoa(k), fmt.Sprint(round)
			comesAndGoes := remove(key, "a")
			if round%2 == 0 {
				comesAndGoes = set(key, "a", value)
			}
			writes = append(writes, comesAndGoes, set(key, "b", value))
		}
		s.apply("checkpoint", writes...)
		applied.Store(round)
	}
	read := func(key string) bool {
		oldest := applied.Load()
		value, getErr := s.store.Get(key, "b")
		entries, scanErr := s.store.Scan(key, "", "", 3)
		newest := applied.Load() + 1
		ok := assert.NoError(t, errors.Join(getErr, scanErr))
		var names string
		for _, e := range append([]persistence.Entry{{Value: value}}, entries...) {
			names += e.Name
			round, err := strconv.ParseInt(string(e.Value), 10, 64)
			ok = ok && assert.True(t, err == nil && oldest <= round && round <= newest,
				"read %q while rounds %d to %d were current", e.Value, oldest, newest)
		}
		return ok && assert.Contains(t, []string{"ab", "b"}, names)
	}

	apply(0)
	var readers sync.WaitGroup
	var done atomic.Bool
	defer readers.Wait()
	defer done.Store(true)
	for range 4 {
		readers.Go(func() {
			for k := 0; read(strconv.Itoa(k%keys)) && !done.Load(); k++ {
				runtime.Gosched()
			}
		})
	}
	for round := range int64(rounds) {
		apply(round + 1)
		runtime.Gosched()
	}
}

func namesMayBeUsedConcurrently(t *subject) {
	use := func(name string) bool {
		store, err := t.backend.Open(name)
		if !assert.NoError(t, err) {
			return false
		}
		before, beforeErr := store.Get("key", "name")
		applyErr := store.Apply([]persistence.Write{set("key", "name", name)}, []byte(name))
		after, afterErr := store.Get("key", "name")
		_, namesErr := t.backend.Names()
		err = errors.Join(beforeErr, applyErr, afterErr, namesErr, store.Close(), t.backend.Remove(name))
		return assert.NoError(t, err) && assert.Nil(t, before) && assert.Equal(t, name, string(after))
	}
	var users sync.WaitGroup
	for i := range 6 {
		users.Go(func() {
			for range 4 {
				if !use(fmt.Sprint("store-", i)) {
					return
				}
			}
		})
	}
	users.Wait()
	t.requireNames()
}
