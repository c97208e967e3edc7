// Package perkey consumes Kafka topics with as many handlers at once as there are keys, and keeps order per key,
// state and exactly-once.
//
// Write a processor with package [github.com/perkey/perkey/actors], give it to [New] as an [Input], and call
// [App.Run]. This package is wiring only: options, their checks, and status.
package perkey
