//go:build kafka

package streams

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	null    = "-"
	lastKey = "last"
	start   = 1_000_000
)

type event struct {
	topic, key, value string
	time              int64
}

// scenario is a case for Parity.java. Of a window, a is the size or the gap and b the advance. Of a join, they are
// Before and After.
type scenario struct {
	name, kind  string
	a, b, grace int64
	events      []event
}

func (c scenario) windowed() bool { return c.kind == "hopping" || c.kind == "sessions" }
func (c scenario) table() bool    { return strings.HasPrefix(c.kind, "table") }

// generate uses small times, so that many records fall exactly on a bound.
func (c scenario) generate(seed uint64) scenario {
	random := rand.New(rand.NewPCG(seed, 0))
	c.name = fmt.Sprintf("%s-%d-%d-%d-seed-%d", c.kind, c.a, c.b, c.grace, seed)
	// Windows and tables agree however late a record is. Joins of streams differ for one that is later than this but
	// still within what Kafka Streams retains.
	disorder := 2 * (c.a + c.grace)
	if !c.windowed() && !c.table() {
		disorder = min(c.a, c.b, c.grace)
	}
	now := int64(start)
	for i := range 300 {
		now += random.Int64N(4)
		e := event{topic: "left", key: fmt.Sprint("k", random.IntN(5)), value: fmt.Sprint("v", i), time: now}
		if !c.windowed() && random.IntN(2) == 0 {
			e.topic = "right"
		}
		switch n := random.IntN(30); {
		case n < 10:
			e.time -= random.Int64N(disorder + 1)
		case n == 10 && i > 20:
			e.time -= 10_000
		case n == 11 && !c.windowed():
			e.key = null
		case n < 14 && !c.windowed():
			e.value = null
		}
		c.events = append(c.events, e)
	}
	if c.table() {
		c.events = merge(c.events)
	}
	return c.ended()
}

// ended adds the records that close every window.
func (c scenario) ended() scenario {
	c.events = append(c.events, event{"left", lastKey, "end", 2 * start})
	if !c.windowed() {
		c.events = append(c.events, event{"right", lastKey, "end", 2 * start})
	}
	return c
}

// merge orders two logs as a Kafka Streams task with a backlog does, by the timestamp of each one's first record. The
// test driver would take them as they are piped.
func merge(events []event) (merged []event) {
	logs := map[string][]event{}
	for _, e := range events {
		logs[e.topic] = append(logs[e.topic], e)
	}
	for range events {
		left, right, next := logs["left"], logs["right"], "right"
		if len(right) == 0 || len(left) > 0 && left[0].time < right[0].time {
			next = "left"
		}
		merged, logs[next] = append(merged, logs[next][0]), logs[next][1:]
	}
	return merged
}
