package avro

import (
	"github.com/hamba/avro/v2"

	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/codec/internal/avrodata"
)

// New returns the codec for a schema, given as JSON. A struct's fields are matched by their `avro` tags.
//
// It decodes strings and byte strings of up to 64 MiB, and arrays of up to 1,048,576 elements.
func New[T any](schema string) (codec.Codec[T], error) {
	parsed, err := avrodata.Parse(schema, new(avro.SchemaCache))
	if err != nil {
		return nil, err
	}
	return avrodata.New[T](parsed), nil
}
