package engine

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/process"
)

// keyActor runs one key's processor. It belongs to that key alone for as long as the key has a run, and its partition
// actor then binds it to another, which is far cheaper than spawning.
type keyActor struct {
	pid    *actor.PID
	parent *partitionActor
	runner *process.Runner
	job    job
}

// job is the one message that a key actor takes.
type job struct {
	message
	term *term
	run  core.Run
}

// Receive implements actor.Actor.
func (k *keyActor) Receive(c actor.Context) {
	if job, ok := c.Message().(*job); ok {
		defer k.parent.finished(k)
		k.runner.Execute(job.term.handlers, &job.run)
	}
}

// message keeps Proto.Actor from logging a message that finds its actor stopped, which would show the payload.
type message struct{}

// IgnoreDeadLetterLogging implements actor.IgnoreDeadLetterLogging.
func (message) IgnoreDeadLetterLogging() {}
