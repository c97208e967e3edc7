package franz_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/perkey/perkey/internal/kafka"
)

const benchRecords = 200_000

func benchValues() []string {
	return slices.Repeat([]string{strings.Repeat("x", 100)}, benchRecords)
}

func reportRate(b *testing.B) {
	b.Helper()
	b.ReportMetric(float64(b.N*benchRecords)/b.Elapsed().Seconds(), "records/s")
}

func BenchmarkProduce(b *testing.B) {
	r := newRig(b)
	client, messages := r.open(kafka.Config{}), r.messages(benchValues()...)
	b.ReportAllocs()
	for b.Loop() {
		_, err := client.Produce(r.ctx, messages)
		r.NoError(err)
	}
	reportRate(b)
}

func BenchmarkRead(b *testing.B) {
	r := newRig(b)
	client := r.open(kafka.Config{})
	r.produce(client, benchValues()...)
	b.Run("driver", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			reader, err := client.NewReader()
			r.NoError(err)
			reader.Assign(map[kafka.TopicPartition]int64{r.tp: 0})
			for read := 0; read < benchRecords; {
				read += len(reader.Poll(r.ctx)[0].Records)
			}
			reader.Close()
		}
		reportRate(b)
	})
	b.Run("bare", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			bare := r.plain(kgo.ConsumeTopics("t"), kgo.DisableFetchSessions(), kgo.DisableClientMetrics())
			for read := 0; read < benchRecords; {
				read += bare.PollFetches(r.ctx).NumRecords()
			}
			bare.Close()
		}
		reportRate(b)
	})
}
