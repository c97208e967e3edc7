package storetest

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/persistence"
)

// awkward holds, in byte order, strings that trip encodings: prefixes of each other, likely separators and length
// bytes, bytes without a successor, and invalid UTF-8.
var awkward = []string{
	"", "\x00", "\x00\x00", "\x00\x01", "\x01", "\x01a", "/", "A", "a", "a\x00", "a\x00b", "a/b", "ab", "a\xff", "b",
	strings.Repeat("k", 127), strings.Repeat("k", 128), strings.Repeat("k", 256), "é", "\xfe", "\xff", "\xff\xff",
}

func newStoreIsEmpty(t *subject) {
	t.requireNames()
	t.open("store").requireEmpty()
}

func writesApplyInOrder(t *subject) {
	s := t.open("store")
	s.apply("1", set("key", "deleted later", "1"), set("key", "untouched", "1"))
	s.apply("2",
		set("key", "twice", "1"), set("key", "twice", "2"),
		set("key", "deleted", "1"), remove("key", "deleted"),
		remove("key", "revived"), set("key", "revived", "3"),
		remove("key", "deleted later"), remove("key", "never set"), remove("other", "untouched"))
	want := []persistence.Entry{entry("revived", "3"), entry("twice", "2"), entry("untouched", "1")}
	require.Equal(t, want, s.scan("key", "", "", 10))
	require.Nil(t, s.get("key", "deleted"))
	require.Nil(t, s.get("key", "deleted later"))
}

func checkpointIsThatOfTheLastApply(t *subject) {
	s := t.open("store")
	s.apply("first", set("key", "name", "value"))
	require.Equal(t, "first", string(s.checkpoint()))
	s.apply("\x00no writes")
	require.Equal(t, "\x00no writes", string(s.checkpoint()))
	require.NoError(t, s.store.Apply(nil, nil))
	require.Empty(t, s.checkpoint())
}

func keysAndNamesAreArbitraryBytes(t *subject) {
	s := t.open("store")
	keys := append(slices.Clone(awkward), strings.Repeat("k", 1<<16))
	for i, key := range keys {
		var writes []persistence.Write
		for j, name := range slices.Backward(awkward) {
			writes = append(writes, set(key, name, fmt.Sprint(i, j)))
		}
		s.apply("checkpoint", writes...)
	}
	for i, key := range keys {
		var want []persistence.Entry
		for j, name := range awkward {
			want = append(want, entry(name, fmt.Sprint(i, j)))
			require.Equal(t, fmt.Sprint(i, j), string(s.get(key, name)), "key %.20q, name %.20q", key, name)
		}
		require.Equal(t, want, s.scan(key, "", "", math.MaxInt), "key %.20q", key)
	}
	require.Equal(t, "checkpoint", string(s.checkpoint()))
}

func scanKeepsItsBoundsAndLimit(t *subject) {
	s := t.open("store")
	s.apply("1", set("j", "z", "1"), set("k", "b", "1"), set("k", "d", "1"), set("k", "f", "1"), set("l", "", "1"))
	for _, c := range []struct {
		from, to string
		limit    int
		want     string
	}{
		{"", "", 9, "bdf"}, {"", "", 2, "bd"}, {"", "", 0, ""}, {"d", "", 9, "df"}, {"c", "", 1, "d"}, {"g", "", 9, ""},
		{"", "d", 9, "b"}, {"b", "d\x00", 9, "bd"}, {"", "b", 9, ""}, {"d", "d", 9, ""}, {"f", "b", 9, ""},
	} {
		var names strings.Builder
		for _, e := range s.scan("k", c.from, c.to, c.limit) {
			names.WriteString(e.Name)
		}
		require.Equal(t, c.want, names.String(), "from %q to %q, limit %d", c.from, c.to, c.limit)
	}
}

func valuesNeverChangeOnceHandedOver(t *subject) {
	s := t.open("store")
	given, givenCheckpoint := []byte("first"), []byte("first")
	require.NoError(t, s.store.Apply([]persistence.Write{{Key: "key", Name: "name", Value: given}}, givenCheckpoint))
	got, scanned, checkpoint := s.get("key", "name"), s.scan("key", "", "", 1), s.checkpoint()
	for range 100 {
		s.apply("later", set("key", "name", "later"), set("key", "more", "later"))
		s.get("key", "name")
		s.scan("key", "", "", 2)
		s.checkpoint()
	}
	s.close()
	require.Equal(t, []persistence.Entry{entry("name", "first")}, scanned)
	for _, value := range [][]byte{given, givenCheckpoint, got, checkpoint} {
		require.Equal(t, "first", string(value))
	}
}

func sliceOfWritesIsNotKept(t *subject) {
	s := t.open("store")
	writes := []persistence.Write{set("key", "name", "applied")}
	s.apply("1", writes...)
	writes[0] = set("key", "other", "never applied")
	s.apply("2")
	require.Equal(t, []persistence.Entry{entry("name", "applied")}, s.scan("key", "", "", 2))
}

func largeBatchesAndValuesFit(t *subject) {
	const keys = 50_000
	s, large := t.open("store"), strings.Repeat("large", 1<<20)
	writes := []persistence.Write{set("large", "", large)}
	for round := range 2 {
		for i := range keys {
			writes = append(writes, set(fmt.Sprint(i), "name", fmt.Sprint(round, i)))
		}
	}
	s.apply("1", append(writes, remove("0", "name"))...)
	require.True(t, bytes.Equal([]byte(large), s.get("large", "")), "the large value changed")
	require.Nil(t, s.get("0", "name"))
	for i := 1; i < keys; i += 97 {
		require.Equal(t, fmt.Sprint(1, i), string(s.get(fmt.Sprint(i), "name")))
	}
}
