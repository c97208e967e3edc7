// Package perkeytest runs an app with no Kafka cluster.
//
// A [Kit] runs it in the test's own goroutine, with no broker and a fake clock. It drives the same state machine and
// calls processors through the same code as production, and holds no rule of its own about order, retries or timers.
//
// A [Broker] speaks Kafka's protocol on loopback, for examples and for tests of a whole service.
package perkeytest
