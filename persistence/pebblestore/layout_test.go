package pebblestore

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/persistence"
)

var goldenWrites = []persistence.Write{
	{Key: "", Name: "", Value: []byte("empty")},
	{Key: "alice", Name: "count", Value: []byte{0, 7}},
	{Key: "\xff\x00", Name: "\x00\xff", Value: []byte("binary")},
	{Key: strings.Repeat("k", 130), Name: "n", Value: []byte("long")},
}

func TestLayoutMatchesItsGoldenFile(t *testing.T) {
	root := t.TempDir()
	opened, err := Dir(root).Open("Orders-3")
	require.NoError(t, err)
	defer func() { require.NoError(t, opened.Close()) }()
	require.NoError(t, opened.Apply(goldenWrites, []byte("checkpoint")))

	var layout strings.Builder
	files, err := filepath.Glob(filepath.Join(root, "*", "*"))
	require.NoError(t, err)
	for _, file := range files {
		fmt.Fprintln(&layout, "file", filepath.ToSlash(file[len(root)+1:]))
	}
	db := opened.(*store).db
	fmt.Fprintln(&layout, "pebble format", db.FormatMajorVersion())
	iter, err := db.NewIter(nil)
	require.NoError(t, err)
	for iter.First(); iter.Valid(); iter.Next() {
		fmt.Fprintf(&layout, "%x %q\n", iter.Key(), iter.Value())
	}
	require.NoError(t, iter.Close())

	golden, err := os.ReadFile("testdata/layout-1.txt")
	require.NoError(t, err)
	require.Equal(t, string(golden), layout.String())
}
