package router

import (
	"encoding/binary"
	"hash/crc32"
	"hash/fnv"
	"math"
)

// Partitioner returns the partition of a key, from 0 to partitions-1, and always the same one. There is at least one
// partition, and the key may be empty but is never null. It must be safe for concurrent use.
//
// Producers differ in how they hash, so choose the one that matches whatever else writes to the topic.
type Partitioner func(key []byte, partitions int32) int32

// Java places keys as the Java client does, by murmur2. So do Kafka Streams and franz-go.
func Java(key []byte, partitions int32) int32 {
	return int32(murmur2(key)&math.MaxInt32) % partitions
}

// Librdkafka places keys as librdkafka's default, consistent_random, does: by CRC-32. That covers kcat and Confluent's
// Go, Python and .NET clients.
//
// The empty key is the exception. librdkafka scatters it at random, as it does null. Here it is a key like any other
// and goes to partition 0, as under librdkafka's "consistent".
func Librdkafka(key []byte, partitions int32) int32 {
	return int32(crc32.ChecksumIEEE(key) % uint32(partitions))
}

// Sarama places keys as Sarama's default hash partitioner does, by FNV-1a. So does kafka-go's Hash balancer.
func Sarama(key []byte, partitions int32) int32 {
	hash := fnv.New32a()
	_, _ = hash.Write(key)
	// Sarama drops the sign of the remainder, where Java masks that of the hash.
	p := int32(hash.Sum32()) % partitions
	return max(p, -p)
}

// murmur2 is the 32-bit MurmurHash2 with Kafka's seed.
func murmur2(data []byte) uint32 {
	const seed, multiplier = 0x9747b28c, 0x5bd1e995
	hash := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		word := binary.LittleEndian.Uint32(data) * multiplier
		hash = (hash * multiplier) ^ ((word ^ word>>24) * multiplier)
	}
	if len(data) > 0 {
		for i, b := range data {
			hash ^= uint32(b) << (8 * i)
		}
		hash *= multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return hash ^ hash>>15
}
