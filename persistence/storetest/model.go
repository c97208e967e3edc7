package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/persistence"
)

// model holds values by key and name.
type model map[string]map[string]string

func (m model) apply(w persistence.Write) {
	if m[w.Key] == nil {
		m[w.Key] = map[string]string{}
	}
	if w.Value == nil {
		delete(m[w.Key], w.Name)
	} else {
		m[w.Key][w.Name] = string(w.Value)
	}
}

func (m model) get(key, name string) []byte {
	if value, ok := m[key][name]; ok {
		return []byte(value)
	}
	return nil
}

func (m model) scan(key, from, to string, limit int) []persistence.Entry {
	var entries []persistence.Entry
	for _, name := range slices.Sorted(maps.Keys(m[key])) {
		if from <= name && (to == "" || name < to) && len(entries) < limit {
			entries = append(entries, entry(name, m[key][name]))
		}
	}
	return entries
}

func agreesWithAModel(t *subject) {
	// With few strings, keys often go down to one entry or none, and back.
	for seed, choices := range []int{2, 3, 8, len(awkward)} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		pick := func() string { return awkward[random.IntN(choices)] }
		store := fmt.Sprint("seed-", seed)
		s, want := t.open(store), model{}
		for step := range 400 {
			at := fmt.Sprintf("seed %d, step %d", seed, step)
			writes := make([]persistence.Write, random.IntN(8))
			for i := range writes {
				writes[i] = remove(pick(), pick())
				if random.IntN(5) < 3 {
					writes[i].Value = fmt.Append(nil, step, i)
				}
				want.apply(writes[i])
			}
			s.apply(at, writes...)
			if t.durable && random.IntN(80) == 0 {
				s.close()
				s = t.open(store)
			}

			require.Equal(t, at, string(s.checkpoint()))
			for range 4 {
				key, from, to, limit := pick(), pick(), pick(), random.IntN(choices+1)
				require.Equal(t, want.get(key, from), s.get(key, from), "%s: Get(%q, %q)", at, key, from)
				require.Equal(t, want.scan(key, from, to, limit), s.scan(key, from, to, limit),
					"%s: Scan(%q, %q, %q, %d)", at, key, from, to, limit)
			}
		}
		for _, key := range awkward {
			require.Equal(t, want.scan(key, "", "", choices), s.scan(key, "", "", choices), "%s, key %q", store, key)
		}
		s.close()
	}
}
