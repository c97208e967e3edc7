package process

import (
	"slices"
	"strconv"
	"strings"

	"github.com/perkey/perkey/internal/kafka"
)

// maxErrorBytes keeps a long error from making a dead letter too large for its topic.
const maxErrorBytes = 2048

// deadLetter emits the scope's record or timer, as it was, with what went wrong.
func (s *scope) deadLetter() error {
	t := s.task
	letter := kafka.Message{Key: t.Key, Value: t.Value, Headers: slices.Clone(t.Headers)}
	add := func(name, value string) {
		letter.Headers = append(letter.Headers, kafka.Header{Key: "perkey-" + name, Value: []byte(value)})
	}
	add("group", s.Program.Group)
	if s.alarm != nil {
		letter.Key = s.alarm.Key
		add("topic", s.alarm.processor)
		add("timer", s.alarm.Name)
	} else {
		add("topic", s.Program.Inputs[t.Step].Topic)
		add("offset", strconv.FormatInt(t.Offset, 10))
	}
	add("partition", strconv.Itoa(int(s.run.Partition.Number)))
	add("timestamp", strconv.FormatInt(t.Timestamp, 10))
	add("attempts", strconv.Itoa(int(t.Failures)))
	cause := t.Cause.Error()
	add("error", strings.ToValidUTF8(cause[:min(len(cause), maxErrorBytes)], ""))
	return s.emit(s.Program.DeadLetters, letter)
}
