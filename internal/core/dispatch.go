package core

import "time"

// lingeringPoll is how often a key looks whether a former epoch has let go of it.
const lingeringPoll = 50 * time.Millisecond

// Next fills in a run for the key whose turn it is, and reports whether there was one.
func (p *Partition) Next(run *Run) bool {
	for p.windowOpen() {
		if k := p.retiring.first; k != nil {
			p.dispatch(k, run)
			return true
		}
		k := p.ready.first
		if k == nil || p.phase != working || p.member.Clogged() {
			return false
		}
		if !k.Anonymous && p.Lingering != nil && p.Lingering(k.Name) {
			p.delay(k, delayed, lingeringPoll)
			continue
		}
		if breaker := p.member.Breaker; breaker.Open() {
			if run.Probe = breaker.probe(p.wall); !run.Probe {
				return false
			}
		}
		for t, bytes := k.head, 0; t != nil && len(run.Tasks) < maxRunTasks && bytes < maxRunBytes; t = t.next {
			run.Tasks = append(run.Tasks, t)
			bytes += int(t.size)
		}
		p.dispatch(k, run)
		return true
	}
	return false
}

// windowOpen bounds the number of key actors. One partition may take the whole window, but never another's share.
func (p *Partition) windowOpen() bool {
	m := p.member
	return m.running.Load() < m.window || int64(p.running.len) <= m.share(m.window-1)
}

func (p *Partition) dispatch(k *Key, run *Run) {
	run.Partition, run.Key, k.run = p, k, run
	p.move(k, running)
	p.member.running.Add(1)
}

// Finished takes a run back from its key actor.
func (p *Partition) Finished(run *Run) {
	defer run.reset()
	k := run.Key
	p.accept(run)
	k.run = nil
	p.move(k, resting)
	p.member.running.Add(-1)

	switch {
	case p.phase == closed, len(run.Tasks) == 0 && k.head == nil:
		p.evict(k)
		return
	case p.phase == sealed:
		return
	}
	k.prune()
	if run.Err != nil {
		p.failed(k, run.Err)
		return
	}
	if len(run.Due) > 0 {
		p.fireFirst(k, run.Due)
	}
	p.reschedule(k)
}

// reschedule finds the place of a resting key.
func (p *Partition) reschedule(k *Key) {
	if k.spill != nil {
		p.hunger(k)
	}
	switch {
	case k.head != nil:
		p.move(k, ready)
	case k.spill != nil, k.stored < k.written:
	case k.Anonymous, len(k.Name) > maxLingeringName:
		p.evict(k)
	default:
		k.since = p.now
		p.move(k, idle)
	}
}

// evict forgets a key that has no run, once its processors are closed.
func (p *Partition) evict(k *Key) {
	if k.hasProcessors() {
		p.move(k, retiring)
		return
	}
	p.move(k, resting)
	if !k.Anonymous {
		delete(p.keys, k.Name)
	}
	p.charge(-keyOverhead - len(k.Name))
}
