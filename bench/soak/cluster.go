package main

import (
	"context"
	"sync"
)

// enlist returns the flags that make a worker a member of the cluster, which the others reach through a proxy.
func (s *soak) enlist() ([]string, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	link, err := newProxy(address)
	if err != nil {
		return nil, err
	}
	s.links = append(s.links, link)
	return []string{"--listen=" + address, "--advertise=" + link.listener.Addr().String(), "--concurrency=2"}, nil
}

// linkFaults leave Kafka within reach, so that the group keeps its members while the cluster loses them. A link carries
// frames one way: a member whose own is broken is still heard.
func (s *soak) linkFaults() []fault {
	one := func(d draw) []*proxy { return s.links[d.pick%len(s.links):][:1] }
	return []fault{
		{"frames to one member lost", func(ctx context.Context, d draw) error { return s.loseFrames(ctx, d, one(d)) }},
		{"all members split apart", func(ctx context.Context, d draw) error { return s.loseFrames(ctx, d, s.links) }},
		{"frames to one member late", func(ctx context.Context, d draw) error { return s.delayFrames(ctx, d, one(d)[0]) }},
		{"links between members cut", s.cutLinks},
	}
}

func (s *soak) loseFrames(ctx context.Context, d draw, links []*proxy) error {
	s.log.Printf("  for %.1f s", d.lasts.Seconds())
	for _, p := range links {
		p.dropRequests.Store(true)
		p.dropReplies.Store(true)
	}
	sleep(ctx, d.lasts)
	for _, p := range links {
		p.cut()
	}
	return nil
}

// delayFrames often delivers offers and effects whose calls have since run elsewhere.
func (s *soak) delayFrames(ctx context.Context, d draw, link *proxy) error {
	s.log.Printf("  by %.1f s", d.lasts.Seconds())
	link.stall.Lock()
	defer link.stall.Unlock()
	sleep(ctx, d.lasts)
	return nil
}

func (s *soak) cutLinks(context.Context, draw) error {
	for _, p := range s.links {
		p.cut()
	}
	return nil
}

// hosted counts outputs by the producer that wrote them, which is the owner's, and by the member whose handler made
// them. It is safe for concurrent use.
type hosted struct {
	mu      sync.Mutex
	outputs map[int64]map[string]int64
}

func (h *hosted) add(producer int64, member string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.outputs == nil {
		h.outputs = map[int64]map[string]int64{}
	}
	if h.outputs[producer] == nil {
		h.outputs[producer] = map[string]int64{}
	}
	h.outputs[producer][member]++
}

// atLeast returns a lower bound on the outputs made away from their owner: it takes each producer for that of the
// member which made most of its outputs.
func (h *hosted) atLeast() (outputs int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, byMember := range h.outputs {
		var most int64
		for _, n := range byMember {
			outputs, most = outputs+n, max(most, n)
		}
		outputs -= most
	}
	return outputs
}
