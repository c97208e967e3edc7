package engine

import (
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/perkey/perkey/internal/process"
)

// spareLifetime is how long a key actor or a worker may go unused before it is ended.
const spareLifetime = 5 * time.Second

// partitionActor is the one authority for a partition number's order, state and cuts. It supervises the key actors.
// It outlives its epochs, so that it knows which keys a former one is still running.
type partitionActor struct {
	member  *Member
	pid     *actor.PID
	stopped chan struct{}

	terms []*term // the last may be live; the others are closed, but not yet gone

	spares []*keyActor
	unused int // the fewest spares since trimAt was set
	trimAt time.Time

	timer   *time.Timer
	timerAt time.Time // zero if it is not set

	// Key actors report here, and only the first sends a message, so that completions are taken in batches.
	mu            sync.Mutex
	inbox, inHand []*keyActor
}

// event is something for the core to hear, and wake only makes the actor look round.
type (
	event struct {
		message
		term  *term
		apply func()
	}
	wake struct{ message }
)

func (m *Member) spawnPartitionActor() *partitionActor {
	a := &partitionActor{member: m, stopped: make(chan struct{})}
	a.timer = time.AfterFunc(time.Hour, a.wake)
	a.timer.Stop()
	a.pid = m.system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return a }))
	return a
}

func (a *partitionActor) wake() { a.member.system.Root.Send(a.pid, wake{}) }

func (a *partitionActor) finished(k *keyActor) {
	a.mu.Lock()
	a.inbox = append(a.inbox, k)
	first := len(a.inbox) == 1
	a.mu.Unlock()
	if first {
		a.wake()
	}
}

// Receive implements actor.Actor.
func (a *partitionActor) Receive(c actor.Context) {
	defer func() {
		// A restart would forget what is finished, so the only safe answer is to stop committing.
		if value := recover(); value != nil {
			a.member.crash(fmt.Errorf("a partition actor panicked: %v\n%s", value, debug.Stack()))
		}
	}()
	switch msg := c.Message().(type) {
	case *event:
		a.step(c, msg)
	case wake:
		a.step(c, nil)
	case *actor.Stopped:
		a.timer.Stop()
		close(a.stopped)
	}
}

// HandleFailure implements actor.SupervisorStrategy. A handler's panic fails its attempt and never comes here, so this
// one is perkey's own.
func (a *partitionActor) HandleFailure(
	_ *actor.ActorSystem, supervisor actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any,
) {
	a.member.crash(fmt.Errorf("a key actor panicked: %v", reason))
	supervisor.StopChildren(child)
}

func (a *partitionActor) step(c actor.Context, e *event) {
	now := time.Now()
	if e != nil && !slices.Contains(a.terms, e.term) {
		a.terms = append(a.terms, e.term) // a new one, or a late event for one that is gone
	}
	for _, t := range a.terms {
		t.core.SetTime(now)
	}
	a.mu.Lock()
	a.inbox, a.inHand = a.inHand[:0], a.inbox
	a.mu.Unlock()
	for _, k := range a.inHand {
		k.job.term.core.Finished(&k.job.run)
		k.job.term = nil
	}
	a.spares = append(a.spares, a.inHand...)
	if e != nil {
		e.apply()
	}

	for _, t := range a.terms {
		t.core.Maintain()
		a.dispatch(c, t)
		t.announce()
		if wait, needed := t.core.Deadline(); needed {
			a.wakeBy(now, now.Add(wait))
		}
	}
	a.terms = slices.DeleteFunc(a.terms, func(t *term) bool { return t.core.Gone() })
	a.trim(c, now)
}

func (a *partitionActor) dispatch(c actor.Context, t *term) {
	for {
		if len(a.spares) == 0 {
			k := &keyActor{parent: a, runner: process.NewRunner(&a.member.environment)}
			a.spares = append(a.spares, k)
		}
		last := len(a.spares) - 1
		k := a.spares[last]
		if !t.core.Next(&k.job.run) {
			return
		}
		a.spares, a.unused = a.spares[:last], min(a.unused, last)
		if k.pid == nil {
			k.pid = c.Spawn(actor.PropsFromProducer(func() actor.Actor { return k }, actor.WithDispatcher(a.member.dispatcher)))
		}
		k.bind(t)
		c.Send(k.pid, &k.job)
	}
}

// lingering reports whether a closed epoch still has a handler or a processor for a key.
func (a *partitionActor) lingering(live *term, key string) bool {
	for _, t := range a.terms {
		if t != live && t.core.Holds(key) {
			return true
		}
	}
	return false
}

// trim stops the key actors that no key has needed for a while. A spare has an empty mailbox, so nothing is dropped.
func (a *partitionActor) trim(c actor.Context, now time.Time) {
	if !now.Before(a.trimAt) {
		for _, k := range a.spares[:a.unused] {
			if k.release(); k.pid != nil {
				c.Stop(k.pid)
			}
		}
		if a.unused > 0 {
			a.spares, a.inHand = slices.Clone(a.spares[a.unused:]), nil
		}
		a.unused, a.trimAt = len(a.spares), now.Add(spareLifetime)
	}
	if len(a.spares) > 1 {
		a.wakeBy(now, a.trimAt)
	}
}

func (a *partitionActor) wakeBy(now, at time.Time) {
	if !a.timerAt.After(now) || at.Before(a.timerAt) {
		a.timerAt = at
		a.timer.Reset(at.Sub(now))
	}
}
