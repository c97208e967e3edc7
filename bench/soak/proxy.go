package main

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// proxy stands between the workers and one broker.
type proxy struct {
	listener net.Listener
	broker   string
	// While one of these is set, bytes in that direction vanish, and so do all later ones on the same connection.
	dropRequests, dropReplies atomic.Bool

	mu    sync.Mutex
	conns map[net.Conn]struct{}
}

func newProxy(broker string) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{listener: listener, broker: broker, conns: map[net.Conn]struct{}{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p, nil
}

func (p *proxy) serve(client net.Conn) {
	p.mu.Lock()
	p.conns[client] = struct{}{}
	p.mu.Unlock()
	defer func() {
		_ = client.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, client)
	}()
	broker, err := net.Dial("tcp", p.broker)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(&lossy{to: broker, drop: &p.dropRequests}, client)
		_ = broker.Close()
	}()
	_, _ = io.Copy(&lossy{to: client, drop: &p.dropReplies}, broker)
}

// cut closes every connection, and lets new ones work.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropRequests.Store(false)
	p.dropReplies.Store(false)
	for conn := range p.conns {
		_ = conn.Close()
	}
}

func (p *proxy) close() {
	_ = p.listener.Close()
	p.cut()
}

type lossy struct {
	to     io.Writer
	drop   *atomic.Bool
	broken bool
}

func (l *lossy) Write(b []byte) (int, error) {
	if l.broken = l.broken || l.drop.Load(); l.broken {
		return len(b), nil
	}
	return l.to.Write(b)
}
