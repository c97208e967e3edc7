package admin

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/perkey/perkey/internal/commit"
	"github.com/perkey/perkey/internal/kafka"
)

// App is an application as Kafka knows it.
type App struct {
	*Cluster
	Group string
	// Prefix begins the names of its internal topics.
	Prefix string
}

// Changelog names the topic that holds the app's state.
func (a App) Changelog() string { return a.Prefix + "-changelog" }

// Replays names the input through which the app takes dead letters back.
func (a App) Replays() string { return a.Prefix + "-replay" }

// OwnsInput reports whether an input is one that the app itself creates: its replays, or a channel.
func (a App) OwnsInput(topic string) bool {
	return topic == a.Replays() || strings.HasPrefix(topic, a.Prefix+"-channel-")
}

func (a App) positions() string { return a.Prefix + "-positions" }

// The journal is what commands remember of an app. A consumer group's offsets would not do, because they expire.
func (a App) journal() kafka.TopicPartition {
	return kafka.TopicPartition{Topic: a.Prefix + "-journal"}
}

// JournalPartitioner is the journal's entry for the name of the partitioner by which state was last moved.
const JournalPartitioner = "1/partitioner"

// Journal returns the entries of the app's journal, which are none if it has no journal.
func (a App) Journal(ctx context.Context) (map[string]string, error) {
	entries := map[string]string{}
	if _, err := a.Topic(ctx, a.journal().Topic); errors.Is(err, ErrNotFound) {
		return entries, nil
	} else if err != nil {
		return nil, err
	}
	return entries, a.Read(ctx, a.journal(), 0, func(record kafka.Record) error {
		entries[string(record.Key)] = string(record.Value)
		return nil
	})
}

// EnsureJournal creates the journal if it is missing.
func (a App) EnsureJournal(ctx context.Context, replication int16) error {
	if _, err := a.Topic(ctx, a.journal().Topic); !errors.Is(err, ErrNotFound) {
		return err
	}
	err := a.CreateTopic(ctx, a.journal().Topic, 1, replication, commit.InternalTopicConfigs())
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return a.awaitPartitions(ctx, a.journal().Topic, 1)
	}
	return err
}

// JournalEntry returns the message that sets an entry of the journal.
func (a App) JournalEntry(name, value string) kafka.Message {
	return kafka.Message{TopicPartition: a.journal(), Key: []byte(name), Value: []byte(value)}
}
