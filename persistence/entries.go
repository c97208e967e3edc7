package persistence

import "github.com/tidwall/btree"

// entries is what one key holds in memory. Most keys have a single entry, which lives inline and costs no allocation.
// Two or more all live in the tree. The zero value has none.
type entries struct {
	only Entry
	tree *btree.Map[string, []byte]
}

func (e entries) empty() bool { return e.tree == nil && e.only.Value == nil }

func (e entries) get(name string) []byte {
	if e.tree != nil {
		value, _ := e.tree.Get(name)
		return value
	}
	if e.only.Name == name {
		return e.only.Value
	}
	return nil
}

func (e entries) scan(from, to string, limit int) []Entry {
	if limit <= 0 {
		return nil
	}
	var found []Entry
	visit := func(name string, value []byte) bool {
		if to != "" && name >= to {
			return false
		}
		found = append(found, Entry{Name: name, Value: value})
		return len(found) < limit
	}
	if e.tree != nil {
		e.tree.Ascend(from, visit)
	} else if !e.empty() && e.only.Name >= from {
		visit(e.only.Name, e.only.Value)
	}
	return found
}

func (e entries) with(name string, value []byte) entries {
	if e.tree == nil {
		if e.empty() || e.only.Name == name {
			return entries{only: Entry{Name: name, Value: value}}
		}
		e.tree = new(btree.Map[string, []byte])
		e.tree.Set(e.only.Name, e.only.Value)
	}
	e.tree.Set(name, value)
	return entries{tree: e.tree}
}

func (e entries) without(name string) entries {
	if e.tree == nil {
		if e.only.Name == name {
			return entries{}
		}
		return e
	}
	e.tree.Delete(name)
	if e.tree.Len() > 1 {
		return e
	}
	last, value, _ := e.tree.Min()
	return entries{only: Entry{Name: last, Value: value}}
}
