package main

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// proxy stands between the workers and one server: a broker, or a member of their cluster.
type proxy struct {
	listener net.Listener
	server   string
	// While one of these is set, bytes in that direction vanish, and so do all later ones on the same connection.
	dropRequests, dropReplies atomic.Bool
	// While stall is locked, bytes wait.
	stall sync.RWMutex

	mu    sync.Mutex
	conns map[net.Conn]struct{}
}

func newProxy(server string) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{listener: listener, server: server, conns: map[net.Conn]struct{}{}}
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
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(&lossy{to: server, drop: &p.dropRequests, stall: &p.stall}, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(&lossy{to: client, drop: &p.dropReplies, stall: &p.stall}, server)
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
	stall  *sync.RWMutex
	broken bool
}

func (l *lossy) Write(b []byte) (int, error) {
	l.stall.RLock()
	l.broken = l.broken || l.drop.Load()
	l.stall.RUnlock()
	if l.broken {
		return len(b), nil
	}
	return l.to.Write(b)
}
