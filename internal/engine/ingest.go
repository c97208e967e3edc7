package engine

import (
	"errors"

	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/kafka"
)

// ingest turns a batch into a parcel, and waits while a codec that this needs fails for now. It fails only once the term
// has ended.
func (t *term) ingest(input int32, batch kafka.Batch) (*core.Parcel, error) {
	if err := t.alive.Err(); err != nil {
		return nil, err // or this batch could follow one that was given up
	}
	m := t.member
	return m.config.Program.Ingest(m.shared, input, batch, func(decode func() error) error {
		return m.env.Retry(t.alive, "decode a record for OrderBy or EventTime", func() error {
			if err := decode(); err != nil {
				return errors.New(err.Error()) // whatever it wraps must not pass for a broker's fatal answer
			}
			return nil
		})
	})
}
