package kafkarig

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Cluster is a running Kafka cluster. A broker's index, from 0, is also its node ID. It is safe for concurrent use.
type Cluster struct {
	opts      Options
	temporary bool
	jvm       jvm
	nodes     []*node

	mu     sync.Mutex // guards closed and each node's process
	closed bool
}

// Start returns a cluster whose brokers all take requests. The context bounds only the start.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	opts.Brokers = max(opts.Brokers, 1)
	c := &Cluster{opts: opts, temporary: opts.Dir == ""}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("kafkarig: %w", err), c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	c.jvm, err = findJVM(ctx)
	if err != nil {
		return err
	}
	if c.temporary {
		c.opts.Dir, err = os.MkdirTemp("", "kafkarig-")
		if err != nil {
			return err
		}
	}
	if err := c.prepare(ctx); err != nil {
		return err
	}
	for _, n := range c.nodes {
		if err := n.start(c.jvm, c.opts); err != nil {
			return err
		}
	}
	return c.awaitRunning(ctx)
}

// prepare gives each node its addresses, its configuration and formatted storage.
func (c *Cluster) prepare(ctx context.Context) (err error) {
	var ports reservation
	defer ports.release()
	for id := range c.opts.Brokers {
		n := &node{id: id, dir: filepath.Join(c.opts.Dir, fmt.Sprintf("broker-%d", id))}
		for _, address := range []*string{&n.client, &n.internal, &n.controller} {
			*address, err = ports.next()
			if err != nil {
				return err
			}
		}
		n.advertised = n.client
		if c.opts.Advertise != nil {
			n.advertised, err = c.opts.Advertise(id, n.client)
			if err != nil {
				return fmt.Errorf("advertising broker %d: %w", id, err)
			}
		}
		c.nodes = append(c.nodes, n)
	}

	// Any 16 bytes will do. These never encode to a leading dash, which would read as a flag.
	clusterID := base64.RawURLEncoding.EncodeToString([]byte(rand.Text()[:16]))
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range c.nodes {
		group.Go(func() error { return c.format(ctx, n, clusterID) })
	}
	return group.Wait()
}

func (c *Cluster) format(ctx context.Context, n *node, clusterID string) error {
	if err := os.MkdirAll(n.dir, 0o750); err != nil {
		return err
	}
	if err := os.WriteFile(n.configFile(), []byte(c.opts.properties(n, c.nodes)), 0o600); err != nil {
		return err
	}
	out, err := c.Tool(ctx, "kafka.tools.StorageTool", "format", "-t", clusterID, "-c", n.configFile()).CombinedOutput()
	if err != nil {
		return fmt.Errorf("formatting broker %d: %w\n%s", n.id, err, out)
	}
	return nil
}

// awaitRunning waits for every node that has a process, unless they lack the quorum that they need to start.
func (c *Cluster) awaitRunning(ctx context.Context) error {
	running, voters := map[*node]*process{}, 0
	c.mu.Lock()
	for _, n := range c.nodes {
		if n.process != nil {
			running[n] = n.process
			if n.id < c.opts.controllers() {
				voters++
			}
		}
	}
	c.mu.Unlock()
	if voters <= c.opts.controllers()/2 {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	for n, p := range running {
		group.Go(func() error { return n.await(ctx, p) })
	}
	return group.Wait()
}

// Brokers returns each broker's address for clients.
func (c *Cluster) Brokers() []string {
	return c.addresses(func(n *node) string { return n.advertised })
}

// AdminBrokers returns addresses that pass no proxy, need no login and may do anything.
func (c *Cluster) AdminBrokers() []string {
	return c.addresses(func(n *node) string { return n.internal })
}

func (c *Cluster) addresses(of func(*node) string) []string {
	addresses := make([]string, len(c.nodes))
	for i, n := range c.nodes {
		addresses[i] = of(n)
	}
	return addresses
}

// Kill ends a broker with no chance to shut down, and returns once it is gone.
func (c *Cluster) Kill(broker int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[broker].kill()
}

// Restart kills a broker if it is running, starts it on the same ports and data, and waits until it takes requests.
// While most controllers are down no broker can, so it returns at once, and the Restart that restores the quorum waits
// for them all.
func (c *Cluster) Restart(ctx context.Context, broker int) error {
	err := c.relaunch(c.nodes[broker])
	if err == nil {
		err = c.awaitRunning(ctx)
	}
	if err != nil {
		return fmt.Errorf("kafkarig: %w", err)
	}
	return nil
}

func (c *Cluster) relaunch(n *node) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return errors.New("the cluster is closed")
	}
	n.kill()
	return n.start(c.jvm, c.opts)
}

// Close kills every broker and removes the cluster's temporary files.
func (c *Cluster) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, n := range c.nodes {
		n.kill()
	}
	if c.temporary {
		return os.RemoveAll(c.opts.Dir)
	}
	return nil
}

// Tool returns an unstarted command for one of Kafka's Java tools, such as
// org.apache.kafka.tools.consumer.ConsoleConsumer. It logs warnings to standard error.
func (c *Cluster) Tool(ctx context.Context, mainClass string, args ...string) *exec.Cmd {
	flags := []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}
	return c.jvm.command(ctx, flags, mainClass, args...)
}
