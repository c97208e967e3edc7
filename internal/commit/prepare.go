package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/offsets"
	"github.com/perkey/perkey/internal/storedpb"
)

const repartitionRemedy = "stop the group and run `perkey repartition`; see docs/state.md#repartitioning"

// InternalTopicConfigs returns the settings with which perkey creates the changelog and the position topic.
func InternalTopicConfigs() map[string]string {
	// Only closed segments are compacted, and a restore reads the open one whole. So keep it small.
	return map[string]string{"cleanup.policy": "compact", "segment.bytes": "67108864"}
}

// QueueTopicConfigs returns the settings with which perkey creates an input of its own.
func QueueTopicConfigs() map[string]string {
	return map[string]string{"cleanup.policy": "delete", "retention.ms": "604800000", "retention.bytes": "-1"}
}

// Prepare checks the app's topics, and creates the internal ones that are missing. It tries until ctx ends.
func (e *Env) Prepare(ctx context.Context) error {
	return e.Retry(ctx, "check the topics", func() error {
		if err := e.checkUsersTopics(ctx); err != nil {
			return err
		}
		for _, name := range e.Queues {
			if err := e.ensure(ctx, name, QueueTopicConfigs()); err != nil {
				return err
			}
		}
		if e.Changelog != "" {
			if err := e.prepareChangelog(ctx); err != nil {
				return err
			}
		}
		if e.ExactlyOnce {
			if err := e.ensure(ctx, e.Positions, InternalTopicConfigs()); err != nil {
				return err
			}
		}
		return e.checkTopics()
	})
}

// checkUsersTopics comes before anything is created, or a start that fails would leave topics of the wrong size behind.
func (e *Env) checkUsersTopics(ctx context.Context) error {
	// Brokers hear of a topic a moment after its creation has returned, so one answer proves nothing.
	const looks, pause = 10, 200 * time.Millisecond
	for look := 1; ; look++ {
		missing, err := e.missingUsersTopics(ctx)
		if err != nil {
			return err
		}
		if len(missing) == 0 {
			break
		}
		if look == looks || e.Clock.Sleep(ctx, pause) != nil {
			return halt("%s; create what is missing, or correct its name", strings.Join(missing, ", "))
		}
	}
	if e.Changelog == "" {
		return nil
	}
	return e.checkCoPartitioned()
}

// missingUsersTopics describes the topics that perkey does not create, and has a sentence for each that is missing.
func (e *Env) missingUsersTopics(ctx context.Context) (missing []string, err error) {
	for _, name := range slices.Concat(e.Inputs, e.Outputs, e.Tables) {
		if slices.Contains(e.Queues, name) {
			continue
		}
		if err := e.describe(ctx, name); errors.Is(err, kafka.ErrUnknownTopic) {
			missing = append(missing, fmt.Sprintf("topic %q does not exist", name))
		} else if err != nil {
			return nil, err
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing), nil
}

func (e *Env) prepareChangelog(ctx context.Context) error {
	if err := e.checkCoPartitioned(); err != nil {
		return err
	}
	stored, err := e.storedChangelogs(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(stored, func(c *storedpb.Changelog) bool { return c.GetEnd() > 0 }) {
		if err = e.describe(ctx, e.Changelog); errors.Is(err, kafka.ErrUnknownTopic) {
			return e.stateLost("does not exist")
		}
	} else {
		err = e.ensure(ctx, e.Changelog, InternalTopicConfigs())
	}
	if err != nil {
		return err
	}
	for _, c := range stored {
		if err := e.checkLayout(c); err != nil {
			return err
		}
	}
	return nil
}

// storedChangelogs returns what the group's commits say of its state. It reads them all, because a partition that was
// added has no commit of its own to say that its keys' state is elsewhere.
func (e *Env) storedChangelogs(ctx context.Context) (stored []*storedpb.Changelog, err error) {
	var tps []kafka.TopicPartition
	for _, name := range e.Inputs {
		for partition := range e.Catalog.Topic(name).Partitions {
			tps = append(tps, kafka.TopicPartition{Topic: name, Partition: partition})
		}
	}
	commits, err := e.Client.Committed(ctx, tps, false)
	for _, tp := range tps {
		if position, err := offsets.DecodeMetadata(commits[tp].Metadata); err == nil && position.GetChangelog() != nil {
			stored = append(stored, position.GetChangelog())
		}
	}
	return stored, err
}

func (e *Env) checkLayout(stored *storedpb.Changelog) error {
	if now := e.Catalog.Topic(e.Changelog).Partitions; stored.GetPartitions() != now {
		return halt("changelog %q has %d partitions but its state is laid out for %d; %s",
			e.Changelog, now, stored.GetPartitions(), repartitionRemedy)
	}
	return nil
}

func (e *Env) stateLost(how string) error {
	return halt("changelog %q %s, but the group's commits depend on state in it; restore the topic or the "+
		"TopicPrefix that named it, or reset the group's offsets to go on without that state", e.Changelog, how)
}

func (e *Env) ensure(ctx context.Context, name string, configs map[string]string) error {
	if err := e.describe(ctx, name); !errors.Is(err, kafka.ErrUnknownTopic) {
		return err
	}
	input := e.Catalog.Topic(e.Inputs[0])
	replication := cmp.Or(e.Replication, input.Replicas, -1)
	if err := e.Client.CreateTopic(ctx, name, input.Partitions, replication, configs); err != nil {
		return fmt.Errorf("topic %q is missing and could not be created; create it with %d partitions and "+
			"cleanup.policy=%s: %w", name, input.Partitions, configs["cleanup.policy"], err)
	}
	e.Log.Info("created a topic", "topic", name, "partitions", input.Partitions, "replication", replication)
	return e.describe(ctx, name)
}

func (e *Env) checkCoPartitioned() error {
	first := e.Catalog.Topic(e.Inputs[0])
	for _, name := range e.Inputs[1:] {
		// A queue has no partitions until it has been described.
		if other := e.Catalog.Topic(name); other.Partitions > 0 && other.Partitions != first.Partitions && !e.KeepLayout {
			return halt("input %q has %d partitions but input %q has %d, so a key would have two states; give them "+
				"the same number, and if the app has state already, %s",
				first.Name, first.Partitions, other.Name, other.Partitions, repartitionRemedy)
		}
	}
	return nil
}

func (e *Env) checkTopics() error {
	for _, name := range e.internalTopics() {
		if policy, visible := e.Catalog.Topic(name).Configs["cleanup.policy"]; visible && policy != "compact" {
			return halt("topic %q has cleanup.policy=%s, so retention would delete what perkey keeps there; "+
				"set cleanup.policy=compact", name, policy)
		}
	}
	for _, name := range e.Queues {
		if Compacted(e.Catalog.Topic(name)) {
			return halt("topic %q is compacted, which would drop messages to the same key; set cleanup.policy=delete", name)
		}
	}
	if e.Changelog == "" {
		return nil
	}
	changelog, input := e.Catalog.Topic(e.Changelog), e.Catalog.Topic(e.Inputs[0])
	switch {
	case changelog.Partitions < input.Partitions && !e.KeepLayout:
		return halt("changelog %q has %d partitions but input %q has %d, so keys have moved away from their state; %s",
			changelog.Name, changelog.Partitions, input.Name, input.Partitions, repartitionRemedy)
	case changelog.Partitions > input.Partitions:
		return halt("changelog %q has %d partitions but input %q has only %d; if the changelog is new, create it again "+
			"with %[4]d, and otherwise add partitions to the input", changelog.Name, changelog.Partitions, input.Name,
			input.Partitions)
	}
	return e.checkCoPartitioned()
}
