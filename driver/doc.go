// Package driver names the choice of Kafka client. Package franz below it is the default, and package kafkago is for
// services that already use kafka-go. A driver knows nothing of keys, actors or cuts.
package driver
