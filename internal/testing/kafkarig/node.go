package kafkarig

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// node is one Kafka server. Its addresses and files outlast its processes.
type node struct {
	id                                       int
	dir                                      string
	client, advertised, internal, controller string
	process                                  *process // nil unless started and not killed since
}

func (n *node) configFile() string { return filepath.Join(n.dir, "server.properties") }
func (n *node) logFile() string    { return filepath.Join(n.dir, "kafka.log") }

type process struct {
	kill   context.CancelFunc
	ready  chan struct{}
	exited chan struct{}
	err    error // set before exited is closed
}

func (n *node) start(vm jvm, options Options) error {
	log, err := os.OpenFile(n.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	ctx, kill := context.WithCancel(context.Background())
	p := &process{kill: kill, ready: make(chan struct{}), exited: make(chan struct{})}
	flags := append(options.heapFlags(),
		"-Dorg.slf4j.simpleLogger.showDateTime=true", "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS")
	cmd := vm.command(ctx, flags, "kafka.Kafka", n.configFile())
	cmd.Stdout = io.MultiWriter(log, &startWatcher{started: p.ready})
	cmd.Stderr = cmd.Stdout
	go func() {
		// Linux sends the parent-death signal when the thread that forked ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		p.err = cmd.Run()
		_ = log.Close()
		close(p.exited)
	}()
	n.process = p
	return nil
}

func (n *node) await(ctx context.Context, p *process) error {
	select {
	case <-p.ready:
		return nil
	case <-p.exited:
		return fmt.Errorf("broker %d exited while starting: %w\n%s", n.id, p.err, n.logTail())
	case <-ctx.Done():
		return fmt.Errorf("broker %d has not started: %w\n%s", n.id, ctx.Err(), n.logTail())
	}
}

func (n *node) kill() {
	if n.process != nil {
		n.process.kill()
		<-n.process.exited
		n.process = nil
	}
}

func (n *node) logTail() string {
	log, err := os.ReadFile(n.logFile())
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-6000):])
}

// startedLine is logged once a broker is unfenced and its listeners take requests.
const startedLine = "Kafka Server started"

// startWatcher closes started when a broker's output holds startedLine.
type startWatcher struct {
	started chan struct{}
	tail    []byte
	seen    bool
}

func (w *startWatcher) Write(p []byte) (int, error) {
	if !w.seen {
		w.tail = append(w.tail[max(0, len(w.tail)-len(startedLine)):], p...)
		w.seen = bytes.Contains(w.tail, []byte(startedLine))
		if w.seen {
			close(w.started)
		}
	}
	return len(p), nil
}
