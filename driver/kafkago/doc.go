// Package kafkago is the driver for services that already use github.com/segmentio/kafka-go. It connects with their
// Dialer and can join the group of their Readers. It is at least once only; docs/drivers.md compares the drivers.
//
// It knows nothing of keys, actors or cuts. From kafka-go it takes the wire messages, SASL mechanisms, compression
// codecs and group balancers, and leaves out three parts that cannot keep perkey's guarantees:
//
//   - Reader delivers aborted records and transaction markers.
//   - Transport answers from cached metadata, and keeps a cancelled request's goroutine until the broker replies.
//   - protocol.RecordSet drops a batch's last offset and append time, and hides a bad checksum behind a good batch.
package kafkago
