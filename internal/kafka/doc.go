// Package kafka is all that perkey asks of a Kafka client: the interfaces that a driver implements, and the
// plain data and errors that cross them. It knows no client library and nothing of keys, actors or cuts.
package kafka
