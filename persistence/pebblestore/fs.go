package pebblestore

import (
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// watchedFS is the file system as Pebble sees it.
type watchedFS struct {
	vfs.FS
	health *health
}

func (w watchedFS) Unwrap() vfs.FS { return w.FS }

// Create syncs the directory before it makes a marker. Otherwise a power cut can keep the marker of a new manifest and
// lose the manifest, which would cost a rebuild.
func (w watchedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasPrefix(w.PathBase(name), "marker.") {
		if err := syncDir(w.FS, w.PathDir(name)); err != nil {
			return nil, err
		}
	}
	return w.FS.Create(name, category)
}

func (w watchedFS) OpenDir(name string) (vfs.File, error) {
	dir, err := w.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return watchedDir{File: dir, health: w.health}, nil
}

type watchedDir struct {
	vfs.File
	health *health
}

// Sync reports a failure to health, and not to Pebble, which would panic on a goroutine of its own.
func (w watchedDir) Sync() error {
	if err := w.File.Sync(); err != nil {
		w.health.fail(err)
	}
	return nil
}
