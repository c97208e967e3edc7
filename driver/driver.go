package driver

import "github.com/perkey/perkey/internal/kafka"

// Driver is a Kafka client for perkey.Driver. Only perkey implements it. Its methods are not for users: they are
// perkey's own wiring, and may change in any release.
type Driver interface {
	// Check says, without touching the network, why the driver cannot do what the configuration asks.
	Check(config kafka.Config) error
	// Open returns a client, which connects when it is first used.
	Open(config kafka.Config) (kafka.Client, error)
}
