package franz

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/perkey/perkey/internal/kafka"
)

// defaultLimit is Kafka's default max.message.bytes.
const defaultLimit = 1<<20 + 12

// limits holds the size of the largest batch to build for each topic: its max.message.bytes, if that can be read, and
// otherwise a guess that the broker's refusals correct.
type limits struct {
	admin *admin

	mu    sync.Mutex // franz-go reads from its own goroutine
	bytes map[string]int
}

func (l *limits) get(topic string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bytes[topic]
}

func (l *limits) set(topic string, bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bytes[topic] = bytes
}

func (l *limits) forget(topic string) {
	l.set(topic, 0)
}

func (l *limits) batch(topic string) int32 {
	if bytes := l.get(topic); bytes > 0 {
		return int32(min(bytes, math.MaxInt32))
	}
	return defaultLimit
}

// admit makes sure that each message fits a batch, and reports whether it had to raise a limit that was in use.
// franz-go would fail an oversized message alone, and go on to write those after it.
func (l *limits) admit(ctx context.Context, messages []kafka.Message) (raised bool, err error) {
	for name, m := range largestByTopic(messages) {
		before := l.get(name)
		if m.Size() <= before {
			continue
		}
		topic, err := l.admin.Topic(ctx, name)
		if err != nil {
			return false, err
		}
		limit, err := strconv.Atoi(topic.Configs["max.message.bytes"])
		if err != nil {
			limit = max(defaultLimit, m.Size())
		}
		if m.Size() > limit {
			return false, &kafka.RefusedError{TopicPartition: m.TopicPartition, Cause: fmt.Errorf(
				"it may take %d bytes and max.message.bytes is %d: %w", m.Size(), limit, kerr.MessageTooLarge)}
		}
		l.set(name, limit)
		raised = raised || before > 0
	}
	return raised, nil
}

// lower halves a topic's batches after the broker found one too large. If they were no larger than the topic's largest
// message, that one is to blame, and lower returns it.
func (l *limits) lower(topic string, messages []kafka.Message) (culprit *kafka.Message) {
	largest, limit := largestByTopic(messages)[topic], l.get(topic)
	if limit <= largest.Size() {
		return largest
	}
	l.set(topic, max(limit/2, largest.Size()))
	return nil
}

func largestByTopic(messages []kafka.Message) map[string]*kafka.Message {
	largest := map[string]*kafka.Message{}
	var known *kafka.Message
	for i := range messages {
		m := &messages[i]
		if known == nil || known.Topic != m.Topic {
			known = largest[m.Topic]
		}
		if known == nil || m.Size() > known.Size() {
			known, largest[m.Topic] = m, m
		}
	}
	return largest
}
