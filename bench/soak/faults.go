package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// fault breaks something, and returns when it is whole again.
type fault struct {
	name string
	do   func(context.Context, draw) error
}

// draw is all that is random about one fault.
type draw struct {
	before time.Duration
	// lasts is as likely to be under the session timeout as over it.
	lasts time.Duration
	pick  int
}

// lanes run side by side, each with one fault at a time. So at most one member and one broker are down.
func (s *soak) lanes() [][]fault {
	lanes := [][]fault{{
		{"member killed", s.killMember},
		{"member frozen", s.freezeMember},
		{"member restarted", s.restartMember},
	}, {
		{"partition leader killed", s.killBroker(s.leader)},
		{"group coordinator killed", s.killBroker(s.groupCoordinator)},
		{"transaction coordinator killed", s.killBroker(s.transactionCoordinator)},
	}, {
		{"connections cut", s.cutConnections},
		{"replies dropped", s.dropReplies},
		{"broker cut off", s.cutOff},
	}}
	if s.cluster {
		lanes = append(lanes, s.linkFaults())
	}
	return lanes
}

// schedule goes through the faults for ever, in a new order each round.
func schedule(faults []fault, random *rand.Rand) iter.Seq2[fault, draw] {
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	return func(yield func(fault, draw) bool) {
		for {
			for _, i := range random.Perm(len(faults)) {
				d := draw{before: 3*time.Second + upTo(12*time.Second), lasts: upTo(2 * sessionTimeout), pick: random.Int()}
				if !yield(faults[i], d) {
					return
				}
			}
		}
	}
}

// inflict starts no fault after the end, but sees the last one through.
func (s *soak) inflict(ctx context.Context, faults iter.Seq2[fault, draw], end time.Time) error {
	for f, d := range faults {
		if time.Until(end) < d.before || !sleep(ctx, d.before) {
			break
		}
		s.log.Printf("%s", f.name)
		s.count(f.name)
		if err := f.do(ctx, d); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return nil
}

func (s *soak) victim(d draw) *worker {
	w := s.workers[d.pick%members]
	s.log.Printf("  %s, for %.1f s", w.name, d.lasts.Seconds())
	return w
}

func (s *soak) killMember(ctx context.Context, d draw) error {
	w := s.victim(d)
	w.kill()
	sleep(ctx, d.lasts)
	return w.start()
}

func (s *soak) freezeMember(ctx context.Context, d draw) error {
	w := s.victim(d)
	if err := freeze(w.process); err != nil {
		return err
	}
	sleep(ctx, d.lasts)
	return thaw(w.process)
}

func (s *soak) restartMember(ctx context.Context, d draw) error {
	w := s.victim(d)
	if err := w.stop(); errors.Is(err, errUnclean) {
		s.log.Printf("  %v", err)
		s.count("member restarted, without its last commit")
	} else if err != nil {
		return err
	}
	sleep(ctx, d.lasts)
	return w.start()
}

func (s *soak) killBroker(find func(context.Context, draw) (int32, error)) func(context.Context, draw) error {
	return func(ctx context.Context, d draw) error {
		var broker int32
		err := await(ctx, "the broker is found", func() (err error) {
			broker, err = find(ctx, d)
			return err
		})
		if err != nil {
			return err
		}
		s.log.Printf("  broker %d, for %.1f s", broker, d.lasts.Seconds())
		s.kafka.Kill(int(broker))
		sleep(ctx, d.lasts)
		restart, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if err := s.kafka.Restart(restart, int(broker)); err != nil {
			return err
		}
		return await(ctx, "every replica is in sync", func() error { return s.inSync(ctx) })
	}
}

func (s *soak) leader(ctx context.Context, d draw) (int32, error) {
	topics := []string{inputTopic, outputTopic, changelogTopic}
	topic, partition := topics[d.pick/partitions%len(topics)], int32(d.pick%partitions)
	details, err := s.admin.ListTopics(ctx, topic)
	if err != nil {
		return 0, err
	}
	if p, found := details[topic].Partitions[partition]; found && p.Leader >= 0 {
		return p.Leader, nil
	}
	return 0, fmt.Errorf("partition %d of %q has no leader", partition, topic)
}

func (s *soak) groupCoordinator(ctx context.Context, _ draw) (int32, error) {
	found := s.admin.FindGroupCoordinators(ctx, group)[group]
	return found.NodeID, found.Err
}

// transactionCoordinator finds that of the static member, whose transactional ID is known.
func (s *soak) transactionCoordinator(ctx context.Context, _ draw) (int32, error) {
	id := group + "-" + memberName(staticMember)
	described, err := s.admin.DescribeTransactions(ctx, id)
	if err != nil {
		return 0, err
	}
	return described[id].Coordinator, described[id].Err
}

func (s *soak) inSync(ctx context.Context) (err error) {
	details, err := s.admin.ListTopicsWithInternal(ctx)
	details.EachPartition(func(p kadm.PartitionDetail) {
		if len(p.ISR) < brokers {
			err = fmt.Errorf("partition %d of %q has %d", p.Partition, p.Topic, len(p.ISR))
		}
	})
	return err
}

func (s *soak) cutConnections(context.Context, draw) error {
	for _, p := range s.proxies {
		p.cut()
	}
	return nil
}

// dropReplies leaves the workers unsure whether what they sent was done.
func (s *soak) dropReplies(ctx context.Context, d draw) error {
	p := s.proxies[d.pick%brokers]
	p.dropReplies.Store(true)
	sleep(ctx, d.lasts/4)
	p.cut()
	return nil
}

func (s *soak) cutOff(ctx context.Context, d draw) error {
	p := s.proxies[d.pick%brokers]
	s.log.Printf("  broker %d, for %.1f s", d.pick%brokers, d.lasts.Seconds())
	p.dropRequests.Store(true)
	p.dropReplies.Store(true)
	sleep(ctx, d.lasts)
	p.cut()
	return nil
}
