//go:build kafka && linux

package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestKafkaShortSoakLosesRepeatsAndReordersNothing(t *testing.T) {
	r, err := run(t.Context(), settings{duration: time.Minute, seed: 1, rate: 300, keys: 500}, t.Output())
	t.Log(r)
	require.NoError(t, err)
	require.Equal(t, r.records, r.effects)
	for _, lane := range new(soak).lanes() {
		inflicted := 0
		for _, f := range lane {
			inflicted += r.faults[f.name]
		}
		require.Positive(t, inflicted, "no fault like %q", lane[0].name)
	}
}
