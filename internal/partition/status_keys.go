package partition

import (
	"cmp"
	"slices"
	"time"

	"github.com/perkey/perkey/actors/mailbox"
	"github.com/perkey/perkey/persistence/state"
	"github.com/perkey/perkey/status"
)

// Names says what users call the things that a partition knows by number.
type Names interface {
	InputTopic(input int32) string
	StepID(step int32) string
	// TimerName takes the name of a timer's entry.
	TimerName(entry string) string
	// DeadLetterTopic is empty if the step writes no dead letters. NoInput stands for the app's own policy.
	DeadLetterTopic(step int32) string
}

// KeyStatus describes a key with up to so many of its tasks, or returns nil if the key is not in memory.
func (p *Partition) KeyStatus(now time.Time, name string, tasks int, names Names) []status.KeyStatus {
	p.setTime(now)
	p.collectFinished()
	if k := p.keys.get(name); k != nil {
		return []status.KeyStatus{p.keyStatus(k, tasks, names)}
	}
	return nil
}

// StuckFilter chooses stuck keys. A held key always passes.
type StuckFilter struct {
	// Failing is the least time since a task's first failure, and Running the least time of any other in its handler.
	Failing, Running time.Duration
	// Limit keeps only so many of the worst.
	Limit int
}

// StuckKeys describes the keys whose first task is in trouble, in the order of WorstFirst.
func (p *Partition) StuckKeys(now time.Time, filter StuckFilter, names Names) []status.KeyStatus {
	p.setTime(now)
	p.collectFinished()
	type stuck struct {
		*Key
		lasted time.Duration
	}
	var found []stuck
	p.eachBusyKey(func(k *Key) {
		doing, lasted := p.stateOf(k)
		if doing == status.KeyHeld || doing == status.KeyRunning && lasted >= filter.Running ||
			k.failing() && lasted >= filter.Failing {
			found = append(found, stuck{k, lasted})
		}
	})
	slices.SortFunc(found, func(a, b stuck) int {
		return cmp.Or(trueFirst(a.status == held, b.status == held), cmp.Compare(b.lasted, a.lasted),
			cmp.Compare(a.Head.Offset, b.Head.Offset), cmp.Compare(a.Name, b.Name))
	})
	keys := make([]status.KeyStatus, min(len(found), filter.Limit))
	for i := range keys {
		keys[i] = p.keyStatus(found[i].Key, 1, names)
	}
	return keys
}

// WorstFirst orders stuck keys: the held ones, and then those that have been stuck for longest.
func WorstFirst(a, b status.KeyStatus) int {
	return cmp.Or(trueFirst(a.State == status.KeyHeld, b.State == status.KeyHeld), cmp.Compare(b.For, a.For))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// failing reports whether the key's first task has failed, and has not since got as far as a durable sleep.
func (k *Key) failing() bool {
	return k.Head != nil && failedAttempts(k.Head) > 0 && !k.sleeps()
}

func (k *Key) sleeps() bool { return k.asleep || k.sleeping && k.status == delayed }

// failedAttempts counts those of the hook for giving the task up too.
func failedAttempts(t *mailbox.Task) int {
	if t.Hook != nil {
		return int(t.Failures + t.Hook.Failures)
	}
	return int(t.Failures)
}

// stateOf returns a key's State and For.
func (p *Partition) stateOf(k *Key) (doing status.KeyState, lasted time.Duration) {
	lasted, inHandler := p.runningFor(k)
	if k.failing() || k.status == held {
		lasted = p.now - max(k.failingSince, k.Head.Arrived)
	}
	switch {
	case k.sleeps():
		return status.KeySleeping, 0
	case k.Head == nil && k.spill == nil:
		return status.KeyIdle, 0
	case k.status == held:
		return status.KeyHeld, lasted
	case inHandler:
		return status.KeyRunning, lasted
	case k.failing():
		return status.KeyRetrying, lasted
	default:
		return status.KeyWaiting, 0
	}
}

func (p *Partition) keyStatus(k *Key, tasks int, names Names) status.KeyStatus {
	s := status.KeyStatus{Keyless: k.Anonymous, Partition: p.Number, Queued: k.backlog()}
	s.Kind, s.Key = state.SplitKind(k.Name)
	s.State, s.For = p.stateOf(k)
	s.Spilled = s.Queued - int64(k.Len)
	if k.Head == nil {
		return s
	}
	if k.status == delayed {
		s.RetryIn = max(0, k.Head.RetryAt-p.now)
	}
	if s.CanGiveUp = p.canGiveUp(k); s.CanGiveUp {
		s.DeadLetterTopic = names.DeadLetterTopic(k.stepOf(k.Head))
	}
	for t := k.Head; t != nil && len(s.Tasks) < tasks; t = t.Next() {
		s.Tasks = append(s.Tasks, p.task(k, t, names))
	}
	for r := range k.EachPacked {
		if len(s.Tasks) == tasks {
			break
		}
		var t mailbox.Task
		r.Unpack(&t)
		s.Tasks = append(s.Tasks, p.task(k, &t, names))
	}
	return s
}

func (p *Partition) task(k *Key, t *mailbox.Task, names Names) status.Task {
	id := TaskID{Partition: p.Number}
	task := status.Task{
		EventTime: t.Kind == mailbox.EventTimer, Time: timeOrZero(t.Timestamp),
		Age: p.now - t.Arrived, FailedAttempts: failedAttempts(t), LastError: t.Cause,
	}
	if t.IsRecord() {
		id.Topic, id.Offset = names.InputTopic(t.Input), t.Offset
	} else {
		id.Timer, task.Timer = p.timerID(k, t), names.TimerName(t.Entry)
	}
	task.ID, task.Topic, task.Offset = id.String(), id.Topic, id.Offset
	if step := k.stepOf(t); step != mailbox.NoInput {
		task.Processor = names.StepID(step)
	}
	return task
}

// stepOf returns the step that handles one of the key's tasks, or NoInput if that is not known. It does not read the Step
// of a running key's timer, which the key actor may be writing.
func (k *Key) stepOf(t *mailbox.Task) int32 {
	switch {
	case t.IsRecord(), k.status != running && t.Step != mailbox.NoInput:
		return t.Step
	case t == k.Head && t.Kind != mailbox.Expiry && (k.status == running || t.Retrying || t.Cause != nil):
		return k.timerStep.Load() - 1
	default:
		return mailbox.NoInput
	}
}
