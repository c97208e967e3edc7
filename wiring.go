package perkey

import (
	"errors"

	"github.com/perkey/perkey/internal/engine"
)

// Extend is wiring for perkey's own packages, which users who do not need them should not have to compile. Do not call
// it. The function sees the configuration once that is complete.
func Extend(extend func(*engine.Config) error) Option {
	return Option{func(c *config) { c.extensions = append(c.extensions, extend) }}
}

func (c *config) extend() (err error) {
	for _, extend := range c.extensions {
		err = errors.Join(err, extend(&c.Config))
	}
	return err
}
