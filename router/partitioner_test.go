package router_test

import (
	"hash/crc32"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"testing"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey/router"
)

func kafkaGo(balancer kafkago.Balancer) router.Partitioner {
	return func(key []byte, partitions int32) int32 {
		all := make([]int, partitions)
		for i := range all {
			all[i] = i
		}
		return int32(balancer.Balance(kafkago.Message{Key: key}, all...))
	}
}

func franz(hasher kgo.PartitionerHasher) router.Partitioner {
	partitioner := kgo.StickyKeyPartitioner(hasher).ForTopic("topic")
	return func(key []byte, partitions int32) int32 {
		return int32(partitioner.Partition(&kgo.Record{Key: key}, int(partitions)))
	}
}

func fnv1a(key []byte) uint32 {
	hash := fnv.New32a()
	_, _ = hash.Write(key)
	return hash.Sum32()
}

func TestPartitionersAgreeWithOtherClients(t *testing.T) {
	// franz-go takes only a count, so it can also check the whole hash, by way of the largest count.
	few := []int32{1, 2, 3, 12, 64, 1000}
	many := append([]int32{math.MaxInt32}, few...)
	for name, c := range map[string]struct {
		ours, theirs router.Partitioner
		counts       []int32
	}{
		"Java, franz-go":       {router.Java, franz(nil), many},
		"Java, kafka-go":       {router.Java, kafkaGo(kafkago.Murmur2Balancer{}), few},
		"Librdkafka, franz-go": {router.Librdkafka, franz(kgo.SaramaHasher(crc32.ChecksumIEEE)), many},
		"Librdkafka, kafka-go": {router.Librdkafka, kafkaGo(kafkago.CRC32Balancer{Consistent: true}), few},
		"Sarama, franz-go":     {router.Sarama, franz(kgo.SaramaCompatHasher(fnv1a)), many},
		"Sarama, kafka-go":     {router.Sarama, kafkaGo(&kafkago.Hash{}), few},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.NewChaCha8([32]byte{})
			for i := range 2000 {
				key := make([]byte, i%41) // from empty on, with each length of tail
				_, _ = random.Read(key)
				for _, count := range c.counts {
					require.Equal(t, c.theirs(key, count), c.ours(key, count), "key %x, %d partitions", key, count)
				}
			}
		})
	}
}

func TestLibrdkafkaSendsTheEmptyKeyToPartitionZero(t *testing.T) {
	require.Zero(t, router.Librdkafka([]byte{}, 12))
}
