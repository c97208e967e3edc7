package perkey

import (
	"slices"

	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/internal/process"
)

// Input has a processor handle a topic's committed records.
//
// An app may have several. Their partitions of the same number go to the same member, so where the topics are
// partitioned alike, a key has one mailbox and one state across them.
func Input[K, V any](topic string, keys codec.Codec[K], values codec.Codec[V], processor actors.Factory[K, V]) Option {
	return Option{func(c *config) {
		c.requireTopic("the input", topic)
		c.require(!slices.Contains(c.Settings.Inputs, topic), "%q is an input twice; give it one processor", topic)
		step, err := processor.Bind(keys, values)
		c.require(err == nil, "input %q: %w", topic, err)
		stateful := step.Timers
		for _, resource := range step.Uses {
			stateful = c.declare(topic, resource) || stateful
		}
		c.require(!stateful || step.Ordering != process.Unordered,
			"input %q is unordered, so it can have no state or timers; order it by key", topic)
		c.Program.Timers = c.Program.Timers || step.Timers
		c.Program.Inputs = append(c.Program.Inputs, process.Input{Topic: topic, Step: step})
		c.Settings.Inputs = append(c.Settings.Inputs, topic)
	}}
}

// declare notes a resource of an input's processor, and reports whether it is state.
func (c *config) declare(input string, resource process.Resource) bool {
	d := process.Declare(resource)
	switch {
	case d.Err != nil:
		c.require(false, "input %q: %w", input, d.Err)
	case d.State != "":
		c.Program.States[d.State] = struct{}{}
	default:
		c.requireTopic("the output", d.Output)
		c.Program.Outputs[d.Output] = &process.Destination{Topic: d.Output}
	}
	return d.State != ""
}
