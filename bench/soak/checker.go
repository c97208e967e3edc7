package main

import (
	"fmt"
	"maps"
	"slices"
	"sync"
)

// The kinds of violation.
const (
	lost       = "lost"
	repeated   = "repeated"
	reordered  = "reordered"
	wrongState = "wrong state"
	unknown    = "never sent"
)

const (
	maxExamples = 20
	// maxHoles bounds what is remembered of a key's missing records. One that is forgotten and then arrives counts as
	// lost and repeated, not as reordered.
	maxHoles = 64
)

// checker knows that a key's records are numbered from 1, so that record n must be the key's nth effect and must leave
// its counter at n. Its memory grows with the keys, not the records. It is safe for concurrent use.
type checker struct {
	mu         sync.Mutex
	keys       map[string]*history
	effects    int64
	violations map[string]int64
	examples   []string
}

type history struct {
	sent, highest, stored int64
	holes                 []int64
}

func newChecker() *checker {
	return &checker{keys: map[string]*history{}, violations: map[string]int64{}}
}

// next returns the number of a key's next record, which from then on has to take effect.
func (c *checker) next(key string) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.keys[key] == nil {
		c.keys[key] = new(history)
	}
	c.keys[key].sent++
	return c.keys[key].sent
}

// effect takes a committed output: its record's number, and the counter that the worker reported with it.
func (c *checker) effect(key string, number, count int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.effects++
	h := c.keys[key]
	if h == nil || number < 1 || number > h.sent {
		c.violate(unknown, 1, "key %q, record %d", key, number)
		return
	}
	if count != number {
		c.violate(wrongState, 1, "key %q, record %d left the counter at %d", key, number, count)
	}
	if number > h.highest {
		remembered := min(number-h.highest-1, int64(maxHoles-len(h.holes)))
		for i := range remembered {
			h.holes = append(h.holes, h.highest+1+i)
		}
		c.violate(lost, number-h.highest-1-remembered, "key %q, records before %d", key, number)
		h.highest = number
	} else if i := slices.Index(h.holes, number); i >= 0 {
		h.holes = slices.Delete(h.holes, i, i+1)
		c.violate(reordered, 1, "key %q, record %d came after %d", key, number, h.highest)
	} else {
		c.violate(repeated, 1, "key %q, record %d", key, number)
	}
}

// stored takes a counter from the changelog. A key's last is its final state.
func (c *checker) stored(key string, count int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := c.keys[key]; h != nil {
		h.stored = count
	} else {
		c.violate(unknown, 1, "key %q has state", key)
	}
}

// behind counts the records that are later than their key's latest effect.
func (c *checker) behind() (records int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.keys {
		records += h.sent - h.highest
	}
	return records
}

// finish judges what only the end can show. Call it once, when the topics have been read to their ends.
func (c *checker) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(c.keys)) {
		h := c.keys[key]
		c.violate(lost, int64(len(h.holes)), "key %q, records %v", key, h.holes)
		c.violate(lost, h.sent-h.highest, "key %q, records %d to %d", key, h.highest+1, h.sent)
		if h.stored != h.sent {
			c.violate(wrongState, 1, "key %q ends at %d in the changelog, after %d records", key, h.stored, h.sent)
		}
	}
}

func (c *checker) violate(kind string, times int64, format string, args ...any) {
	if times == 0 {
		return
	}
	c.violations[kind] += times
	if len(c.examples) < maxExamples {
		c.examples = append(c.examples, kind+": "+fmt.Sprintf(format, args...))
	}
}

// verdict is what a checker has found so far.
type verdict struct {
	records, effects int64
	violations       map[string]int64
	examples         []string
}

func (c *checker) verdict() verdict {
	c.mu.Lock()
	defer c.mu.Unlock()
	v := verdict{effects: c.effects, violations: maps.Clone(c.violations), examples: slices.Clone(c.examples)}
	for _, h := range c.keys {
		v.records += h.sent
	}
	return v
}
