// Package franz is perkey's default Kafka driver, built on franz-go. It supports transactions, cooperative and static
// membership, and the KIP-848 group protocol.
//
// A member uses separate franz-go clients for requests and commits, for group membership, for producing and for each
// reader, so that a rebalance or a stuck write holds up nothing else. The package knows nothing of keys, actors or
// cuts.
package franz
