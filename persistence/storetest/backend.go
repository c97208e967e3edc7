package storetest

import (
	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/persistence"
)

func closeKeepsAllOrNothing(t *subject) {
	s := t.open("store")
	s.apply("1", set("key", "name", "value"), set("key", "deleted", "value"))
	s.apply("2", remove("key", "deleted"))
	s.close()
	t.requireNames("store")

	s = t.open("store")
	if !t.durable {
		s.requireEmpty()
		return
	}
	require.Equal(t, []persistence.Entry{entry("name", "value")}, s.scan("key", "", "", 2))
	require.Equal(t, "2", string(s.checkpoint()))
	t.requireNames("store")
}

func eachNameIsAStoreOfItsOwn(t *subject) {
	// Several of these mean something else, or the same thing, to a file system.
	names := []string{"orders-1", "orders-10", "Orders-1", "orders_1", "orders-1.", ".", "..", "-", "nul", "LOCK"}
	var stores []*opened
	for _, name := range names {
		s := t.open(name)
		s.requireEmpty()
		s.apply(name, set("key", "name", name))
		stores = append(stores, s)
	}
	for i, s := range stores {
		require.Equal(t, names[i], string(s.get("key", "name")))
		require.Equal(t, names[i], string(s.checkpoint()))
		s.close()
	}
	for i, name := range names {
		t.requireNames(names[i:]...)
		require.NoError(t, t.backend.Remove(name))
	}
	t.requireNames()
}

func removeDeletesOneStore(t *subject) {
	require.NoError(t, t.backend.Remove("never-opened"))
	t.requireNames()

	s, neighbour := t.open("store"), t.open("store-1")
	s.apply("1", set("key", "name", "value"))
	neighbour.apply("1", set("key", "name", "value"))
	s.close()
	require.NoError(t, t.backend.Remove("store"))
	require.NoError(t, t.backend.Remove("store"))
	require.Equal(t, "value", string(neighbour.get("key", "name")))
	neighbour.close()
	t.requireNames("store-1")
	t.open("store").requireEmpty()
}
