package main

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/perkey/perkey/bench/internal/lab"
)

// bench is a scenario at work.
type bench struct {
	*lab.Lab
	settings
	figures []*figure
}

type figure struct {
	Name    string    `json:"name"`
	Samples []float64 `json:"samples"`
}

// size scales a number of records.
func (b *bench) size(n int) int { return max(100, int(float64(n)*b.scale)) }

// note adds a sample to a figure.
func (b *bench) note(name string, sample float64) {
	i := slices.IndexFunc(b.figures, func(f *figure) bool { return f.Name == name })
	if i < 0 {
		i, b.figures = len(b.figures), append(b.figures, &figure{Name: name})
	}
	b.figures[i].Samples = append(b.figures[i].Samples, sample)
}

func (b *bench) print() {
	format := func(v float64) string {
		if v >= 100 {
			return strconv.FormatFloat(v, 'f', 0, 64)
		}
		return strconv.FormatFloat(v, 'f', 2, 64)
	}
	fmt.Println(b.child)
	for _, f := range b.figures {
		fmt.Printf("  %-52s %10s", f.Name, format(lab.Quantile(f.Samples, 0.5)))
		if len(f.Samples) > 1 {
			fmt.Printf("  (%s to %s)", format(slices.Min(f.Samples)), format(slices.Max(f.Samples)))
		}
		fmt.Println()
	}
}
