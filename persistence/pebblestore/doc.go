// Package pebblestore keeps state on disk, in Pebble. State can then be larger than memory, and a partition that comes
// back is restored only from where its store left off.
//
// There is no write-ahead log, since the changelog is one. A crash undoes the last few megabytes or half minute of
// whole calls to Apply, which are then read from the changelog again.
//
// The package owns the files of its stores, and knows nothing of Kafka or of what entries and checkpoints mean.
package pebblestore
