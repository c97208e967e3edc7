// Package topology follows what an app's processors declare, checks the graph that this makes, and fills in the
// program from it. It knows nothing of Kafka clients or of running.
package topology
