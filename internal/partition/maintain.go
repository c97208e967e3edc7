package partition

import (
	"container/heap"
	"time"
)

const (
	forever = 100 * 365 * 24 * time.Hour
	// An idle key lingers, so that a steady key keeps its processor. Each stands for this much of the budget, which
	// leaves nearly all of it to keys that have work.
	linger           = time.Second
	lingeringShare   = 4 << 10
	maxLingeringName = 256
)

// maintain does what the passing of time and the events since the last Ready ask for: it ends delays, lets held-back
// records and due timers reach their keys, forgets idle keys, and makes room.
func (p *Partition) maintain() {
	if p.phase == working {
		for len(p.delayed) > 0 && p.delayed[0].until <= p.now {
			if k := heap.Pop(&p.delayed).(*Key); k.status == held {
				p.hold(k)
			} else {
				p.move(k, parked)
				p.scheduleWhenAllowed(k)
			}
		}
		p.maintainResumption()
		p.releaseTripped()
		p.releaseHeldBack()
		p.advanceClocks()
		p.tokens = p.member.Limits.tokens(p.wall)
		limit := int(p.member.share(p.member.budget) / lingeringShare)
		for k := p.idle.first; k != nil && (p.idle.len > limit || p.now-k.since >= linger); k = p.idle.first {
			p.evictIdle(k)
		}
		p.dropLargeSpare()
		p.queueDueTimers()
		p.wakeSleepers()
		p.publishClocks()
		p.spillBacklogs()
	}
	p.flushCounters()
}

// deadline returns how soon Ready must be called if no event comes, and false if there is no need.
func (p *Partition) deadline() (time.Duration, bool) {
	at := p.handoverDeadline()
	// The breaker, the rate limit and the window are shared with other partitions, which send no word when they open.
	poll := p.now + max(10*time.Millisecond, time.Duration(p.member.partitions.Load())*100*time.Microsecond)
	if p.retiring.len > 0 {
		at = min(at, poll)
	}
	if p.phase == working {
		if p.ready.len > 0 || p.anyTripped() || len(p.edits) > 0 {
			at = min(at, poll)
		}
		if len(p.delayed) > 0 {
			at = min(at, p.delayed[0].until)
		}
		if k := p.idle.first; k != nil {
			at = min(at, k.since+linger+linger/4)
		}
		if p.hasLargeSpare() {
			at = min(at, p.spareSince+linger)
		}
		if p.overHalfFull() || p.hasBacklogs() {
			at = min(at, max(poll, p.spills.checkAt))
		}
		at = min(at, p.nextTimerCheck(poll), p.nextWakeUp(poll))
		if p.stages != nil {
			at = min(at, p.nextIdleCheck)
		}
	}
	return max(0, at-p.now), at < forever
}
