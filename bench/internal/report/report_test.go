package report

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func rates(name string, samples ...float64) Entry {
	return Entry{Name: name, Figures: map[string][]float64{Rate: samples}}
}

func merge(r *Results, size string, began int64, entries ...Entry) {
	r.Merge(Workload{Name: "empty-handler", About: "Empty", Entries: entries}, Run{Size: size, Began: time.Unix(began, 0)})
}

func TestATargetIsJudgedByTheMedianOfEachRoundsRatio(t *testing.T) {
	var r Results
	merge(&r, "full", 1, rates("perkey", 40, 120, 210), rates("franz-go loop", 100, 200, 300), rates("Parallel Consumer", 10, 60, 100))
	require.Contains(t, r.Markdown(), "| at least 0.5 | 0.6 (0.4 to 0.7) | met |")
	require.Contains(t, r.Markdown(), "| at least 3 | 2.1 (2 to 4) | missed |")
	require.Contains(t, r.Markdown(), "| at most 2 |  | not measured |")
}

func TestAPartialRunKeepsOtherContendersAndSaysSo(t *testing.T) {
	dir, first := t.TempDir(), new(Results)
	merge(first, "full", 1, rates("perkey", 10), rates("franz-go loop", 1_234_567))
	require.NoError(t, first.Save(dir))
	r, err := Load(dir)
	require.NoError(t, err)

	merge(r, "full", 2, rates("perkey", 1_234_567))
	require.Contains(t, r.Markdown(), "| at least 0.5 | 1 | met, across runs |")
	require.NoError(t, r.Draw(dir))
	svg, err := os.ReadFile(filepath.Join(dir, "images", "empty-handler.svg"))
	require.NoError(t, err)
	require.Contains(t, string(svg), "1,230,000")

	merge(r, "smoke", 3, rates("perkey", 100))
	require.Contains(t, r.Markdown(), "| at least 0.5 |  | not measured |", "sizes are never compared")
}
