package partition

import (
	"slices"
	"time"

	"github.com/perkey/perkey/actors/mailbox"
	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/offsets"
	"github.com/perkey/perkey/persistence"
)

// openCommit holds what has finished and is not yet committed.
type openCommit struct {
	// Effects go into openBatch as their tasks finish. When that is as large as one commit may be, it is closed with the
	// position of that instant and joins fullBatches, which are committed one at a time, oldest first.
	openBatch   *CommitBatch
	fullBatches []*CommitBatch
	// spareBatch is the last that was committed, at spareSince, and lends its memory to the next. It may be nil.
	spareBatch *CommitBatch
	spareSince time.Duration
	// commitTurn is set from that event until Ready answers it. committing is set from then until the batch is Committed.
	commitTurn *CommitTurn
	committing bool
}

// CommitBatch is the effects that a partition has finished since its last commit, with the position that matches them
// exactly. The partition builds it, the committer reads it between Work.Commit and [Committed], and it is then used
// again.
type CommitBatch struct {
	// Positions holds each input's. Position is nil for an input that the member does not own.
	Positions []offsets.Snapshot
	Outputs   []kafka.Message
	// Writes holds only the last write of each entry.
	Writes []persistence.Write
	// OutputOrigins and WriteOrigins say which task made each output and each write, in case a broker refuses one.
	OutputOrigins, WriteOrigins []Origin
	// Edits counts those of the Outputs that are the outcomes of operators' edits.
	Edits int

	// writers lists the keys that have writes in the batch, each with the version of its state that the batch brings.
	writers []writer
	places  map[entry]int // in Writes, of every entry but the first that each key wrote
	bytes   int
	effects int
	// urgent says that somebody waits for one of the effects.
	urgent bool
}

type writer struct {
	key     *Key
	version uint64
}

type entry struct {
	key  *Key
	name string
}

// CommitOptions says how large a commit batch may be, and how it stores its positions. The committer sets them from
// what the brokers have been found to take.
type CommitOptions struct {
	// MetadataLimit and Series are as for offsets.Tracker.Snapshot.
	MetadataLimit int
	Series        uint64
	// MaxBytes, unless zero, is the most that a batch's effects take. Only a batch of one effect can be larger.
	MaxBytes int
	// Always asks for a batch even if nothing has changed.
	Always bool
}

// Splittable reports whether the batch has the effects of more than one call. One call's effect is always committed
// whole.
func (c *CommitBatch) Splittable() bool { return c.effects > 1 }

// Effects returns how many calls have an effect in the batch.
func (c *CommitBatch) Effects() int { return c.effects }

// Bytes returns about how much the batch's effects take to write.
func (c *CommitBatch) Bytes() int { return c.bytes }

// takeCommitBatch returns all that has finished, or the oldest part if that fills several batches, or nil if there is
// nothing new. It waits for no handler.
func (p *Partition) takeCommitBatch(options CommitOptions) *CommitBatch {
	if p.phase == closed {
		return nil
	}
	p.collectFinished()
	if len(p.fullBatches) > 0 {
		batch := p.fullBatches[0]
		p.fullBatches[0], p.fullBatches = nil, p.fullBatches[1:]
		return batch
	}
	if !options.Always && !p.changed() {
		return nil
	}
	return p.closeCommitBatch(options)
}

// closeCommitBatch gives the open batch the position that matches its effects, and opens another.
func (p *Partition) closeCommitBatch(options CommitOptions) *CommitBatch {
	if p.BoundRunAhead {
		options.Series = 0
	}
	batch := p.openBatch
	p.openBatch, p.spareBatch = p.spareBatch, nil
	if p.openBatch == nil {
		p.openBatch = new(CommitBatch)
	}
	batch.Positions = make([]offsets.Snapshot, len(p.Trackers))
	for i, tracker := range p.Trackers {
		if tracker != nil {
			batch.Positions[i] = tracker.Snapshot(options.MetadataLimit, options.Series)
			batch.Positions[i].Position.HasSleepers = p.now < p.steps.sleepsUntil[int32(i)]
		}
	}
	p.storeClocks(batch)
	for i, w := range batch.writers {
		batch.writers[i].version, w.key.firstWrite = w.key.written, 0
	}
	return batch
}

// busy reports whether there may be something to commit, now or once a call that is in flight has finished.
func (p *Partition) busy() bool { return p.phase != closed && (p.running.len > 0 || p.changed()) }

func (p *Partition) urgency() Urgency {
	switch {
	case !p.busy():
		return NoCommit
	case p.member.CommitDue() || p.commitAwaited() || p.phase == sealed && p.changed():
		return AtOnce
	case p.openBatch.bytes > 0 || len(p.fullBatches) > 0:
		return Soon
	}
	return Eventually
}

// commitAwaited reports whether somebody waits for an effect that no commit has been given.
func (p *Partition) commitAwaited() bool {
	return p.openBatch.urgent || slices.ContainsFunc(p.fullBatches, func(c *CommitBatch) bool { return c.urgent })
}

// changed reports whether there is an effect or a position that no commit has been given.
func (p *Partition) changed() bool {
	for _, tracker := range p.Trackers {
		if tracker != nil && tracker.Moved() {
			return true
		}
	}
	return p.openBatch.bytes > 0 || len(p.fullBatches) > 0 || p.clocksMoved
}

// committed takes a batch back once the brokers have it and the store has its writes. Only now may its keys leave
// memory, and the cursors find its deadlines in the store's index.
func (p *Partition) committed(batch *CommitBatch) {
	p.committing = false
	if p.phase == closed {
		return
	}
	for _, w := range batch.writers {
		k := w.key
		k.stored = w.version
		if k.status != running {
			k.prune()
		}
		if k.status == parked && k.Head == nil {
			p.reschedule(k)
		}
	}
	p.watchDeadlines(batch.Writes)
	p.eventTimersCommitted()
	p.stepsCommitted(batch)
	p.chargeEffects(-batch.bytes)
	p.recycle(batch)
}

// prune lets the key forget the writes that the store now has. The key must not be running.
func (k *Key) prune() {
	if k.pruned < k.stored {
		k.Local.State.Prune(k.stored)
		k.pruned = k.stored
	}
}

// collectFinished takes the finished tasks out of the batches that are still in flight, so that a slow call does not
// keep those before it from being committed.
func (p *Partition) collectFinished() {
	for k := p.running.first; k != nil; k = k.next {
		p.accept(k.calls)
	}
}

// accept takes a batch's newly finished tasks out of their key's queue. Each one's offset is finished and its effect
// added to the open commit batch in the same step.
func (p *Partition) accept(calls *CallBatch) {
	if p.phase >= sealed || calls.abandoned {
		return
	}
	k, finished := calls.Key, calls.finished()-calls.accepted
	if finished > 0 {
		k.recent.note(p.now, finished, 0)
	}
	hasEffects := calls.hasEffects.Load() // after finished, so that it covers those tasks
	k.Drop(&p.member.Pool, finished, &p.scratch, func(t *mailbox.Task) {
		if hasEffects && !calls.effects[calls.accepted].Empty() {
			effect, origin := &calls.effects[calls.accepted], originOf(k, t)
			if calls.Batch {
				origin.Through = calls.Tasks[len(calls.Tasks)-1].Offset
			}
			p.addEffect(k, effect, origin)
			p.keepPromises(t, p.openBatch.Outputs[len(p.openBatch.Outputs)-len(effect.Outputs):])
		}
		p.firstTaskEnded(k)
		if !t.IsRecord() {
			p.dueTaskEnded(k)
		} else {
			p.Trackers[t.Input].Finish(t.Offset)
			p.finished++
		}
		if t.Outcome == mailbox.GiveUp {
			p.member.Counts.GivenUp.Add(1)
			p.Notify(Notice{Kind: GaveUp, Task: t, Err: t.GiveUpCause()})
		}
		k.since = p.now
		k.handled++
		calls.accepted++
		p.charge(-t.Size())
	})
}

func (p *Partition) addEffect(k *Key, effect *Effect, origin Origin) {
	// Between two effects the position matches the batch, so this is a place where a commit may end.
	options := p.member.CommitOptions()
	if options.MaxBytes > 0 && p.openBatch.effects > 0 && p.openBatch.bytes+effect.Size() > options.MaxBytes {
		p.fullBatches = append(p.fullBatches, p.closeCommitBatch(options))
	}
	p.chargeEffects(p.openBatch.add(k, effect, origin))
}

// add takes an effect, and returns by how many bytes the batch grew. A later write of an entry replaces an earlier one.
func (c *CommitBatch) add(k *Key, e *Effect, origin Origin) int {
	before := c.bytes
	c.effects++
	c.urgent = c.urgent || e.Urgent
	for i := range e.Outputs {
		c.OutputOrigins = append(doubled(c.OutputOrigins, 1), origin)
		c.bytes += e.Outputs[i].Size()
	}
	c.Outputs = append(doubled(c.Outputs, len(e.Outputs)), e.Outputs...)
	for _, w := range e.Writes {
		if at := c.place(k, w.Name); at < len(c.Writes) {
			c.bytes -= writeSize(c.Writes[at])
			c.Writes[at], c.WriteOrigins[at] = w, origin
		} else {
			c.Writes, c.WriteOrigins = append(doubled(c.Writes, 1), w), append(doubled(c.WriteOrigins, 1), origin)
		}
		c.bytes += writeSize(w)
		k.written = e.Version
	}
	return c.bytes - before
}

// place returns where an entry is among the writes, reserving their end if it is new.
func (c *CommitBatch) place(k *Key, name string) int {
	if k.firstWrite == 0 {
		k.firstWrite = len(c.Writes) + 1
		c.writers = append(c.writers, writer{key: k})
		return len(c.Writes)
	}
	if c.Writes[k.firstWrite-1].Name == name {
		return k.firstWrite - 1
	}
	at, ok := c.places[entry{k, name}]
	if !ok {
		if c.places == nil {
			c.places = map[entry]int{}
		}
		at = len(c.Writes)
		c.places[entry{k, name}] = at
	}
	return at
}
