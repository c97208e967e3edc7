// Package remote runs a processor in other processes, written in any language, and mounts it in an app like any other.
// Order, state, timers, retries and commits stay with the app. docs/protocol.md specifies what a worker does, and
// docs/python.md describes the Python package.
//
// It knows nothing of Kafka. It is a package of its own so that other users of perkey compile no gRPC.
package remote
