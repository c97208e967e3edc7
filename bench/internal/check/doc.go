// Package check is the format of the benchmark's records, and the proof that a contender handled each one once and in
// its key's order. It knows nothing of Kafka or of any contender. Handler.java does the same for the JVM's.
package check
