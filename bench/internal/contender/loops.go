package contender

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

// poll is a franz-go consumer group's loop.
func poll(ctx context.Context, job Job, visit func(*kgo.Client, kgo.Fetches), options ...kgo.Opt) error {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(job.Brokers, ",")...),
		kgo.ConsumerGroup(job.Group), kgo.ConsumeTopics(job.Input))...)
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		visit(client, fetches)
	}
}

func franzSettings(Job) map[string]string { return nil }

func consumeFranz(ctx context.Context, job Job, h *handler) error {
	return poll(ctx, job, func(_ *kgo.Client, fetches kgo.Fetches) {
		fetches.EachRecord(func(r *kgo.Record) { h.handle(r.Value) })
	})
}

const (
	kafkaGoQueue, kafkaGoMaxBytes, kafkaGoCommitEvery = 10_000, 10 << 20, 10_000
	kafkaGoCommitInterval                             = time.Second
)

func kafkaGoSettings(Job) map[string]string {
	return map[string]string{
		"QueueCapacity": strconv.Itoa(kafkaGoQueue), "MaxBytes": strconv.Itoa(kafkaGoMaxBytes),
		"CommitInterval": kafkaGoCommitInterval.String(), "records for each CommitMessages": strconv.Itoa(kafkaGoCommitEvery),
	}
}

func consumeKafkaGo(ctx context.Context, job Job, h *handler) error {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: strings.Split(job.Brokers, ","), GroupID: job.Group, Topic: job.Input,
		QueueCapacity: kafkaGoQueue, MaxBytes: kafkaGoMaxBytes, CommitInterval: kafkaGoCommitInterval,
	})
	defer func() { _ = reader.Close() }()
	for n := 1; ; n++ {
		message, err := reader.FetchMessage(ctx)
		if err != nil {
			return err
		}
		h.handle(message.Value)
		if n%kafkaGoCommitEvery == 0 {
			if err := reader.CommitMessages(ctx, message); err != nil {
				return err
			}
		}
	}
}
