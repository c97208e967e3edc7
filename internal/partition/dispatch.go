package partition

import (
	"time"

	"github.com/perkey/perkey/actors/mailbox"
)

// lingeringPoll is how often a key looks whether a former epoch has let go of it.
const lingeringPoll = 50 * time.Millisecond

// nextCalls returns a batch of calls for the key whose turn it is, or nil if no key may run now.
func (p *Partition) nextCalls(newCalls func() *CallBatch) *CallBatch {
	for p.windowOpen() {
		if k := p.retiring.first; k != nil {
			return p.dispatch(k, newCalls())
		}
		if calls := p.nextEdit(newCalls); calls != nil {
			return calls
		}
		if p.ready.len == 0 || p.phase != working || p.member.Backpressured() || p.tokens < 1 || p.awaitsLogEnds() {
			return nil
		}
		k := p.nextReady()
		if k == nil {
			return nil
		}
		if p.awaitsHalfDone(k) {
			continue
		}
		if !k.Anonymous && p.StillRunning != nil && p.StillRunning(k.Name) {
			p.delay(k, delayed, lingeringPoll)
			continue
		}
		if p.timeLeft(k.Head) <= 0 {
			p.missDeadline(k)
			continue
		}
		if k.Head.Grouping != nil && !p.group(k) {
			continue
		}
		passes, probe := p.passBreaker(k)
		if !passes {
			continue
		}
		calls := newCalls()
		calls.Probe, calls.Resumes = probe, p.isHalfDone(k)
		p.unwatchRetrying(k)
		if p.Timers {
			calls.othersReadUntil = p.othersReadUntil(k)
		}
		if !k.Head.IsRecord() && k.Head.Step != mailbox.NoInput {
			k.timerStep.Store(k.Head.Step + 1) // Another processor's timer may have fired since this one's last attempt.
		}
		p.turns.takeTurn(k, calls)
		p.fill(k, calls)
		p.tokens--
		return p.dispatch(k, calls)
	}
	return nil
}

// fill puts the front of a key's queue in a batch. The tasks stay in the queue until they have finished.
func (p *Partition) fill(k *Key, calls *CallBatch) {
	if g := k.Head.Grouping; g != nil {
		calls.Tasks = append(calls.Tasks, k.Head)
		for t := k.Head.Next(); t != nil && len(calls.Tasks) < g.Size && joins(k.Head, t); t = t.Next() {
			calls.Tasks = append(calls.Tasks, t)
		}
		calls.Batch = len(calls.Tasks) > 1
		calls.extend(len(calls.Tasks), nil)
		return
	}
	limit := min(int(k.Len), maxBatchTasks)
	if p.member.Limits.metered() || calls.turn.metered {
		limit = 1
	}
	for t := k.Head; t != nil && len(calls.Tasks) < limit; t = t.Next() {
		// A record that a timer has overtaken in the queue still has its back-off to wait out, so the batch ends before
		// it.
		if t.Grouping != nil || t != k.Head && t.Retrying {
			limit = len(calls.Tasks)
			break
		}
		calls.Tasks = append(calls.Tasks, t)
	}
	calls.extend(limit, &k.Queue)
}

// windowOpen reports whether another batch may be in flight, which bounds the number of key actors. One partition may
// fill the member's whole window, but each can always have its own share of it.
func (p *Partition) windowOpen() bool {
	m, window := p.member, p.member.window.Load()
	return m.running.Load() < window || int64(p.running.len) <= m.share(window-1)
}

func (p *Partition) dispatch(k *Key, calls *CallBatch) *CallBatch {
	calls.Partition, calls.Key, calls.sent, calls.sentAt, k.calls = p, k, p.now, p.wall, calls
	p.move(k, running)
	p.member.running.Add(1)
	return calls
}

// callsReturned takes a batch back from its key actor, and decides what the key does next.
func (p *Partition) callsReturned(calls *CallBatch) {
	defer calls.reset()
	k := calls.Key
	p.accept(calls)
	p.handover.returned(calls)
	p.stepsReturned(calls)
	k.calls = nil
	p.move(k, parked)
	p.member.running.Add(-1)
	p.endTurn(calls)
	if p.measure(k, calls) > 0 && !k.Anonymous {
		k.calledAt, k.called = p.now-calls.elapsed, true
	}

	switch {
	case p.phase == closed, len(calls.Tasks) == 0 && k.Head == nil && calls.Edit == nil:
		p.evict(k)
		return
	case p.phase == sealed:
		return
	case calls.abandoned:
		k.abandoned = true
		p.delay(k, delayed, forever)
		return
	}
	defer p.watchRetrying(k, calls)
	k.prune()
	switch {
	case calls.Edit != nil:
		p.editReturned(k, calls)
	case calls.action != nil && calls.actionFor == calls.accepted:
		calls.action(k)
	case calls.Err != nil:
		p.failed(k, calls)
		p.noteSleep(k, calls)
	case len(calls.Due) > 0:
		p.fireFirst(k, calls.Due)
		p.scheduleWhenAllowed(k)
	default:
		p.scheduleWhenAllowed(k)
	}
}

// scheduleWhenAllowed lets a parked key go on once its retry is due and its rate limit allows. It looks at the rate
// again each second, since the limit can change.
func (p *Partition) scheduleWhenAllowed(k *Key) {
	if k.Head != nil && k.Head.RetryAt > p.now {
		p.delay(k, delayed, k.Head.RetryAt-p.now)
	} else if wait := k.calledAt + p.member.Limits.KeyInterval() - p.now; k.called && wait > 0 {
		p.delay(k, delayed, min(wait, time.Second))
	} else {
		p.reschedule(k)
	}
}

// measure notes how long a batch's calls took, and returns how many there were.
func (p *Partition) measure(k *Key, calls *CallBatch) int {
	n := calls.finished()
	if calls.Batch {
		n = min(n, 1)
	}
	if calls.Err != nil {
		n++
	}
	if n > 0 {
		k.busy += calls.elapsed
		p.noteSpeed(k)
		k.recent.note(p.now, 0, calls.watch.slowest)
	}
	return n
}

// reschedule makes a parked key ready if it has tasks, and idle if nothing keeps it in memory. A key stays parked while
// it has spilled records, skipped deadlines or writes that the store lacks.
func (p *Partition) reschedule(k *Key) {
	if k.spill != nil {
		p.requestReread(k)
	}
	if k.skippedEventTimers && k.dueTasks == 0 && k.spill == nil {
		k.skippedEventTimers = false
		p.catchUp(k)
	}
	switch {
	case k.Head != nil:
		p.move(k, ready)
	case k.spill != nil, k.stored < k.written, k.skippedDue:
	case k.Anonymous, len(k.Name) > maxLingeringName:
		p.evict(k)
	default:
		k.since = p.now
		p.move(k, idle)
	}
}

// evict forgets a key that is not running. If it has processors of its own, a key actor must close them first.
func (p *Partition) evict(k *Key) {
	if k.hasProcessors() {
		p.move(k, retiring)
		return
	}
	p.move(k, parked)
	if !k.Anonymous {
		p.keys.remove(k)
	}
	p.charge(-keyOverhead - len(k.Name))
}
