// Package commit keeps a partition's progress in Kafka: it prepares the topics, writes cuts, and recovers a position
// and its state. It is plain blocking code that needs no goroutine and takes its time from a Clock, so the simulator
// can stop it at any request. It knows nothing of actors or processors.
package commit
