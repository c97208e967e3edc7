package pebblestore_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/persistence"
	"github.com/perkey/perkey/persistence/pebblestore"
)

// BenchmarkTenMillionKeys loads the keys in no order, and then reads them. For its peak memory, run one case at a time
// under /usr/bin/time.
func BenchmarkTenMillionKeys(b *testing.B) {
	const keys = 10_000_000
	for _, c := range []struct{ stores, batch int }{{1, 100_000}, {100, 1_000}} {
		b.Run(fmt.Sprint("stores=", c.stores), func(b *testing.B) {
			backend, stores := pebblestore.Dir(b.TempDir()), make([]persistence.Store, c.stores)
			for i := range stores {
				store, err := backend.Open(strconv.Itoa(i))
				require.NoError(b, err)
				b.Cleanup(func() { require.NoError(b, store.Close()) })
				stores[i] = store
			}
			storeOf := func(i int) persistence.Store { return stores[i/c.batch%c.stores] }

			writes := make([]persistence.Write, c.batch)
			b.Run("load", func(b *testing.B) {
				for b.Loop() {
					for first := 0; first < keys; first += c.batch {
						for i := range writes {
							key := scatteredKey(first + i)
							writes[i] = persistence.Write{Key: key, Name: "count", Value: []byte(key)}
						}
						require.NoError(b, storeOf(first).Apply(writes, []byte("checkpoint")))
					}
				}
				b.ReportMetric(float64(b.N*keys)/b.Elapsed().Seconds(), "writes/s")
			})
			for name, first := range map[string]int{"hit": 0, "miss": keys} {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						i := first + rand.IntN(keys)
						value, err := storeOf(i).Get(scatteredKey(i), "count")
						if err != nil || (value != nil) != (i < keys) {
							b.Fatalf("key %d has value %q, error %v", i, value, err)
						}
					}
				})
			}
		})
	}
}
