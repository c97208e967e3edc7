package partition

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/perkey/perkey/actors/mailbox"
	"github.com/perkey/perkey/persistence/state"
)

// keyStatus says what a key is waiting for, and so which of the lists in keyQueues it is in.
type keyStatus uint8

const (
	parked    keyStatus = iota // in no list: it is new, or has nothing to run until a commit or a re-read ends
	ready                      // has tasks, and waits for its turn
	running                    // has a batch of calls in flight
	delayed                    // waits for its retry, its rate limit, or an earlier epoch's handler
	tripped                    // waits for an open circuit of the breaker
	gathering                  // waits for more records, to fill a batch processor's call
	held                       // is blocked, because its first task has failed for good
	idle                       // has nothing to do, and stays in memory for a moment in case more comes
	retiring                   // is to be forgotten, once a key actor has closed its processors
)

// Key is an ordering key that has work, or had some a moment ago. It belongs to the partition's goroutine. While it is
// running, its key actor may read Name and Anonymous, and has Local to itself.
type Key struct {
	Name string
	hash uint64 // of Name, for the keyTable
	// Anonymous marks the stand-in for a single task that has no ordering key. It is not in the partition's keyTable.
	Anonymous bool
	status    keyStatus
	firstTurn firstTurn
	// heapIndex is its place among the delayed keys, while it is delayed, gathering or held.
	heapIndex int32
	// spill holds the offsets of the records that come after its queue and were dropped from memory. It is usually nil.
	spill *spill
	mailbox.Queue
	// Local is nil until the key actor needs it.
	Local *Local

	// dueTasks counts the timers and expiries in its queue. The flags say that more are due than it had room for.
	dueTasks                       int32
	skippedDue, skippedEventTimers bool
	// probe says that it was chosen to go through an open circuit, and circuit is the one that it waits for while tripped.
	probe   bool
	circuit int32
	// askedForTimer says that its last batch only looked for the timer that may fire while the breaker holds it.
	askedForTimer bool
	// abandoned says that a call was given up at a handover. Its writes may be in Local, so the key must not run again.
	abandoned bool
	// sleeping says that its last call ended in a durable sleep. asleep says that its first task is a sleeping record which
	// is not in memory. It is then delayed, and has a spill.
	sleeping, asleep bool
	// retrying is set while its first record waits for a retry, if it has a timer that may pass that record.
	retrying *retryingKey

	// flowKey is zero unless the partition has turns, and the key has tasks.
	flowKey

	// calls is the batch that is in flight, and is nil unless the key is running.
	calls *CallBatch
	// prev and next link it into the list for its status.
	prev, next *Key
	// since is when the key last made progress or became idle, and until is when its delay ends.
	since, until time.Duration

	// These say what it has done since it came into memory, for the status and for its rate limit.
	born, busy, calledAt time.Duration
	handled              int64
	recent               recentLoad
	called               bool
	// failingSince is when its first task first failed.
	failingSince time.Duration
	// timerStep is one more than the step whose timer the key last ran or is about to retry, and zero if there is none.
	timerStep atomic.Int32

	// Every call that writes state gives the key's state a higher version. written is the version after its last finished
	// task, and stored is the one that the store has. The key stays in memory while they differ, since only Local has the
	// writes in between. pruned is the version up to which Local has forgotten its writes.
	written, stored, pruned uint64
	// firstWrite is one more than the place of its first write in the open commit batch, and zero if it has none there.
	firstWrite int
}

// Local is what a key actor keeps for its key between batches of calls.
type Local struct {
	// State holds the key's writes that the store does not have yet.
	State state.Overlay
	// Processors holds the key's own processors by step, where it has any.
	Processors []io.Closer
	// Host is the cluster member that last ran the key. Token names the state as it was at the version TokenAt, so that the
	// host can tell whether the pages that it has cached still hold.
	Host           string
	Token, TokenAt uint64
	// SentAt is when the key's last call to another member was made, in Unix milliseconds.
	SentAt int64
}

func (k *Key) hasProcessors() bool { return k.Local != nil && len(k.Local.Processors) > 0 }
