package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

type report struct {
	settings
	verdict
	faults map[string]int
	hosted int64
}

func (r *report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d, %v, %d keys\n%9d records sent\n%9d effects read\n",
		r.seed, r.duration, r.keys, r.records, r.effects)
	if r.cluster {
		fmt.Fprintf(&b, "%9d or more of them made at a host\n", r.hosted)
	}
	b.WriteString("faults\n")
	for _, name := range slices.Sorted(maps.Keys(r.faults)) {
		fmt.Fprintf(&b, "%9d %s\n", r.faults[name], name)
	}
	b.WriteString("violations\n")
	for _, kind := range []string{lost, repeated, reordered, wrongState, unknown} {
		fmt.Fprintf(&b, "%9d %s\n", r.violations[kind], kind)
	}
	for _, example := range r.examples {
		b.WriteString(example + "\n")
	}
	return b.String()
}
