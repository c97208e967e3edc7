package contender

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime/metrics"
	"time"

	"github.com/perkey/perkey/bench/internal/check"
	"github.com/perkey/perkey/bench/internal/lab"
)

// The Go contenders.
const (
	Perkey  = "perkey"
	Franz   = "franz-go loop"
	KafkaGo = "kafka-go loop"
	Pool    = "hashed pool"
)

type entrant struct {
	consume  func(context.Context, Job, *handler) error
	settings func(Job) map[string]string
}

func entrants() map[string]entrant {
	return map[string]entrant{
		Perkey:  {consumePerkey, perkeySettings},
		Franz:   {consumeFranz, franzSettings},
		KafkaGo: {consumeKafkaGo, kafkaGoSettings},
		Pool:    {consumePool, poolSettings},
	}
}

// Settings returns where a Go contender departs from its library's defaults.
func Settings(job Job) map[string]string { return entrants()[job.Contender].settings(job) }

// Serve does a job in this process, until standard input ends.
func Serve(ctx context.Context, job Job) error {
	e, ok := entrants()[job.Contender]
	if !ok {
		return fmt.Errorf("there is no contender %q", job.Contender)
	}
	stop, err := lab.Profile(job.Profile)
	if err != nil {
		return err
	}
	defer stop()
	h := &handler{Checker: check.New(job.Records, job.Keys), job: job}
	ended := make(chan error, 2)
	go func() { ended <- e.consume(ctx, job, h) }()
	go func() { ended <- h.answer() }()
	return <-ended
}

func (h *handler) answer() error {
	stdin, err := lab.Stdin()
	if err != nil {
		return err
	}
	began, questions, answers := time.Now(), bufio.NewScanner(stdin), json.NewEncoder(os.Stdout)
	allocations := []metrics.Sample{{Name: "/gc/heap/allocs:objects"}, {Name: "/gc/heap/tiny/allocs:objects"}}
	for questions.Scan() {
		cpu, err := lab.ProcessCPU()
		if err != nil {
			return err
		}
		metrics.Read(allocations)
		s := Sample{At: time.Since(began), CPU: cpu, Handled: h.Handled(), Prefix: h.Prefix()}
		s.Allocations = allocations[0].Value.Uint64() + allocations[1].Value.Uint64()
		if err := h.Err(); err != nil {
			s.Fault = err.Error()
		}
		if s.Prefix == h.job.Records {
			s.StartP99, s.EndP99 = h.p99()
		}
		if err := answers.Encode(s); err != nil {
			return err
		}
	}
	return questions.Err()
}
