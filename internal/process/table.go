package process

import (
	"bytes"
	"sync"
)

// Table is a member's copy of a whole topic: the last value of each key. It is safe for concurrent use.
type Table struct {
	mu     sync.RWMutex
	values map[string][]byte
}

// Put copies a record into the table. A null value deletes, and a null key is ignored.
func (t *Table) Put(key, value []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case key == nil:
	case value == nil:
		delete(t.values, string(key))
	case t.values == nil:
		t.values = map[string][]byte{string(key): bytes.Clone(value)}
	default:
		t.values[string(key)] = bytes.Clone(value)
	}
}

// Lookup returns a copy of a key's value in a global table, or nil.
func (c Context) Lookup(topic string, key []byte) ([]byte, error) {
	if c.scope == nil {
		return nil, ErrStale
	}
	t := c.scope.Program.Tables[topic]
	if t == nil {
		err := misuse("the processor reads the global table %q, which it did not declare; pass it to Uses", topic)
		c.Fail(err)
		return nil, err
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return bytes.Clone(t.values[string(key)]), nil
}
