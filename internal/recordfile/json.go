package recordfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/perkey/perkey/internal/kafka"
)

// Envelope is a record as JSON. Bytes that are not UTF-8 are in the field for base64, and the other is left out.
type Envelope struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Timestamp string `json:"timestamp"`

	Key       json.RawMessage `json:"key,omitempty"`
	KeyBase64 []byte          `json:"key_base64,omitempty"`
	value
	Headers []header `json:"headers,omitempty"`
}

type value struct {
	Value       json.RawMessage `json:"value,omitempty"`
	ValueBase64 []byte          `json:"value_base64,omitempty"`
}

type header struct {
	Key string `json:"key"`
	value
}

// NewEnvelope returns a record's JSON form.
func NewEnvelope(topic string, partition int32, r kafka.Record) Envelope {
	e := Envelope{
		Topic: topic, Partition: partition, Offset: r.Offset, value: encode(r.Value),
		Timestamp: time.UnixMilli(r.Timestamp).UTC().Format("2006-01-02T15:04:05.000Z"),
	}
	key := encode(r.Key)
	e.Key, e.KeyBase64 = key.Value, key.ValueBase64
	for _, h := range r.Headers {
		e.Headers = append(e.Headers, header{h.Key, encode(h.Value)})
	}
	return e
}

func encode(data []byte) value {
	switch {
	case data == nil:
		return value{Value: json.RawMessage("null")}
	case !utf8.Valid(data):
		return value{ValueBase64: data}
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(string(data)) // any string can be encoded
	return value{Value: bytes.TrimSpace(text.Bytes())}
}

// decode returns the content of a string, and any other JSON as it is written.
func (v value) decode() ([]byte, error) {
	switch {
	case v.ValueBase64 != nil && v.Value != nil:
		return nil, errors.New("a field is there both as text and as base64; keep one")
	case v.Value == nil:
		return v.ValueBase64, nil
	case string(v.Value) == "null":
		return nil, nil
	case v.Value[0] != '"':
		return v.Value, nil
	}
	var text string
	err := json.Unmarshal(v.Value, &text)
	return []byte(text), err
}

const envelopeHint = `write each record as {"key": ..., "value": ...} on a line, or name its key's field with --key-column`

func parseEnvelope(line []byte) (m kafka.Message, err error) {
	var e Envelope
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&e); err != nil {
		return m, fmt.Errorf("%w; %s", err, envelopeHint)
	}
	if len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0 {
		return m, errors.New("something follows the object; " + envelopeHint)
	}
	// A forgotten value must not delete a key.
	if e.Value == nil && e.ValueBase64 == nil {
		return m, errors.New(`it has no "value"; for a tombstone, write "value": null`)
	}
	if m.Key, err = (value{e.Key, e.KeyBase64}).decode(); err != nil {
		return m, err
	}
	for _, h := range e.Headers {
		data, err := h.decode()
		if err != nil {
			return m, err
		}
		m.Headers = append(m.Headers, kafka.Header{Key: h.Key, Value: data})
	}
	m.Value, err = e.decode()
	return m, err
}

// parseObject makes a record of a whole object, keyed by one of its fields.
func parseObject(line []byte, field string) (m kafka.Message, err error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal(line, &object); err != nil {
		return m, fmt.Errorf("%w; write one JSON object on each line", err)
	}
	if _, exact := object[field]; !exact {
		names := slices.DeleteFunc(slices.Collect(maps.Keys(object)), func(name string) bool {
			return !strings.EqualFold(name, field)
		})
		if len(names) != 1 {
			return m, fmt.Errorf("it has no field %q; add it, or correct --key-column", field)
		}
		field = names[0]
	}
	m.Value = bytes.TrimSpace(line)
	m.Key, err = value{Value: object[field]}.decode()
	return m, err
}
