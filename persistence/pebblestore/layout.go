package pebblestore

import (
	"encoding/binary"
	"regexp"
	"strings"

	"github.com/cockroachdb/pebble/v2"
)

// This file is the layout on disk. A change to any of it, pebbleFormat included, needs a new layoutVersion.
//
//	perkey-NAME.store/
//		perkey-layout-1   empty; says that this is a store, and of which layout
//		perkey-lock       locked while the store is in use
//		db/               Pebble's files
//
// The keys in Pebble:
//
//	0x00                                     the checkpoint
//	0x01, key's length (uvarint), key, name  an entry
const (
	layoutVersion = "1"
	pebbleFormat  = pebble.FormatTableFormatV6 // the first in which a table's footer has a checksum

	dirPrefix, dirSuffix = "perkey-", ".store"
	markerPrefix         = "perkey-layout-"
	markerFile           = markerPrefix + layoutVersion
	lockFile             = "perkey-lock"
	dbDir                = "db"

	checkpointKey = "\x00"
	entryTag      = 0x01
)

var (
	validName      = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
	capital        = regexp.MustCompile(`[A-Z]`)
	escapedCapital = regexp.MustCompile(`\+[a-z]`)
)

// dirName writes a capital as a plus and its small letter, since some file systems ignore case. The prefix and suffix
// make names such as ".." and "nul" harmless.
func dirName(name string) string {
	return dirPrefix + strings.ToLower(capital.ReplaceAllString(name, "+$0")) + dirSuffix
}

func storeName(dir string) (name string, ok bool) {
	name = strings.TrimSuffix(strings.TrimPrefix(dir, dirPrefix), dirSuffix)
	name = escapedCapital.ReplaceAllStringFunc(name, func(pair string) string { return strings.ToUpper(pair[1:]) })
	return name, validName.MatchString(name) && dirName(name) == dir
}

func appendEntryKey(dst []byte, key, name string) []byte {
	dst = binary.AppendUvarint(append(dst, entryTag), uint64(len(key)))
	return append(append(dst, key...), name...)
}

// entryKeyRoom bounds the length of an entry's key.
func entryKeyRoom(key, name string) int { return 1 + binary.MaxVarintLen32 + len(key) + len(name) }

func entryKey(key, name string) []byte {
	return appendEntryKey(make([]byte, 0, entryKeyRoom(key, name)), key, name)
}

// entriesEnd returns the lowest key above all of a key's entries.
func entriesEnd(key string) []byte {
	end := entryKey(key, "")
	for end[len(end)-1] == 0xff { // stops at the tag, if not before
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}
