package driver

import "github.com/perkey/perkey/internal/kafka"

// Driver is a Kafka client for perkey.Driver. Its methods are perkey's own wiring: do not call or implement them.
type Driver interface {
	// Check says, without touching the network, why the driver cannot do what the configuration asks.
	Check(config kafka.Config) error
	// Open returns a client, which connects when it is first used.
	Open(config kafka.Config) (kafka.Client, error)
}
