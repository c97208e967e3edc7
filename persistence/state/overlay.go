package state

import (
	"maps"
	"slices"

	"github.com/tidwall/btree"
)

// Overlay holds a key's writes until they are committed and the store has them. It hides those entries of the store, so
// a reader never sees a commit batch half applied. It belongs to the key's actor while that has a batch of calls, and
// otherwise to the partition's state machine. The zero value is empty.
type Overlay struct {
	// version counts the attempts that wrote something and succeeded. Each write carries the version of its attempt.
	version uint64
	// few holds the writes in order of name while there are at most maxFew, which is the usual case and needs no tree.
	// Once there are more, all are in many.
	few  []namedPending
	many *manyPending
	// clears is set once the key has had a clearing, so that reads of other keys need not look for one.
	clears bool
	// schedules caches the key's timers. It is nil until FirstTimer or FirstEventTimer is called.
	schedules *schedules
}

// maxFew is the most entries that are kept in a slice and searched one by one, where more would go into a map.
const maxFew = 16

type namedPending struct {
	name string
	pending
}

// pending is an uncommitted write of one entry. A version of zero means that there is none.
type pending struct {
	value   []byte // nil deletes
	version uint64
	write   int // its place among the writes of its attempt
}

// manyPending holds a key's writes by name. Most such keys only get and put, so the names are sorted only from the
// first scan on.
type manyPending struct {
	byName map[string]pending
	// sorted is nil or a tree: see treeOf.
	sorted any
}

// treeOf returns the tree of sorted names, or nil. Neither the field nor a method names the tree's type, for the
// reason that package ordered gives. That package's interface would not do here, since calls through it would make the
// arguments of every read escape to the heap.
func treeOf(m *manyPending) *btree.Set[string] {
	tree, _ := m.sorted.(*btree.Set[string])
	return tree
}

func (m *manyPending) set(name string, p pending) {
	before := len(m.byName)
	if p.version == 0 {
		delete(m.byName, name)
	} else {
		m.byName[name] = p
	}
	if tree := treeOf(m); tree != nil && len(m.byName) > before {
		tree.Insert(name)
	} else if tree != nil && len(m.byName) < before {
		tree.Delete(name)
	}
}

func (m *manyPending) ascend(from string, visit func(name string, p pending) bool) {
	if m.sorted == nil {
		m.sorted = new(btree.Set[string])
		for _, name := range slices.Sorted(maps.Keys(m.byName)) {
			treeOf(m).Load(name)
		}
	}
	treeOf(m).Ascend(from, func(name string) bool { return visit(name, m.byName[name]) })
}

// Version changes with every attempt whose writes are kept.
func (o *Overlay) Version() uint64 { return o.version }

func (o *Overlay) get(name string) (p pending) {
	if o.many != nil {
		p = o.many.byName[name]
	} else if i := o.indexOf(name); i >= 0 {
		p = o.few[i].pending
	}
	return p
}

func (o *Overlay) indexOf(name string) int {
	for i := range o.few {
		if o.few[i].name == name {
			return i
		}
	}
	return -1
}

func (o *Overlay) set(name string, p pending) {
	switch i := o.indexOf(name); {
	case o.many != nil:
		o.many.set(name, p)
	case i >= 0 && p.version != 0:
		o.few[i].pending = p
	case i >= 0:
		o.few = slices.Delete(o.few, i, i+1)
	case p.version == 0:
	case len(o.few) < maxFew:
		o.insert(namedPending{name, p})
	default:
		o.many = &manyPending{byName: map[string]pending{name: p}}
		for _, w := range o.few {
			o.many.byName[w.name] = w.pending
		}
		o.few = nil
	}
}

func (o *Overlay) insert(w namedPending) {
	at := len(o.few)
	for at > 0 && o.few[at-1].name > w.name {
		at--
	}
	if cap(o.few) == 1 && len(o.few) == 1 {
		o.few = slices.Grow(o.few, 3) // A key that writes two entries is likely to write more.
	}
	o.few = slices.Insert(o.few, at, w)
}

// ascend visits the writes in order of name, beginning at from.
func (o *Overlay) ascend(from string, visit func(name string, p pending) bool) {
	if o.many != nil {
		o.many.ascend(from, visit)
		return
	}
	for _, w := range o.few {
		if w.name >= from && !visit(w.name, w.pending) {
			return
		}
	}
}

// Prune forgets the writes up to a version, which the store now has.
func (o *Overlay) Prune(version uint64) {
	o.few = slices.DeleteFunc(o.few, func(w namedPending) bool { return w.version <= version })
	many := o.many
	if many == nil {
		return
	}
	o.many = nil // A map never shrinks.
	for name, p := range many.byName {
		if p.version > version {
			o.set(name, p)
		}
	}
}
