package persistence

import (
	"hash/maphash"
	"sync"
)

// Memory returns the default backend. Its stores lose their data at Close, so a partition that comes back is restored
// from its whole changelog.
func Memory() Backend { return memoryBackend{} }

type memoryBackend struct{}

func (memoryBackend) Open(string) (Store, error) { return &memoryStore{seed: maphash.MakeSeed()}, nil }
func (memoryBackend) Remove(string) error        { return nil }
func (memoryBackend) Names() ([]string, error)   { return nil, nil }

// memoryStore spreads keys over shards, and locks one for a single write at a time. So readers seldom meet each other,
// and never wait out a large Apply.
type memoryStore struct {
	seed       maphash.Seed
	shards     [32]shard
	checkpoint []byte
}

type shard struct {
	mu   sync.RWMutex
	keys map[string]entries
	_    [32]byte // keeps each lock on a cache line of its own
}

func (s *memoryStore) shard(key string) *shard {
	return &s.shards[maphash.String(s.seed, key)%uint64(len(s.shards))]
}

func (s *memoryStore) Get(key, name string) ([]byte, error) {
	shard := s.shard(key)
	shard.mu.RLock()
	defer shard.mu.RUnlock()
	return shard.keys[key].get(name), nil
}

func (s *memoryStore) Scan(key, from, to string, limit int) ([]Entry, error) {
	shard := s.shard(key)
	shard.mu.RLock()
	defer shard.mu.RUnlock()
	return shard.keys[key].scan(from, to, limit), nil
}

func (s *memoryStore) Apply(writes []Write, checkpoint []byte) error {
	for _, w := range writes {
		s.shard(w.Key).write(w)
	}
	s.checkpoint = checkpoint
	return nil
}

func (s *shard) write(w Write) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.Value != nil {
		if s.keys == nil {
			s.keys = map[string]entries{}
		}
		s.keys[w.Key] = s.keys[w.Key].with(w.Name, w.Value)
	} else if rest := s.keys[w.Key].without(w.Name); rest.empty() {
		delete(s.keys, w.Key)
	} else {
		s.keys[w.Key] = rest
	}
}

func (s *memoryStore) Checkpoint() ([]byte, error) { return s.checkpoint, nil }

func (s *memoryStore) Close() error {
	for i := range s.shards {
		s.shards[i].keys = nil
	}
	return nil
}
