package kafkarig

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Options describes a cluster. The zero value is one broker with no authentication.
type Options struct {
	// Brokers is the number of nodes. With three or more, topics have three replicas, two of which must be in sync,
	// and the cluster outlives any one node.
	Brokers int
	// Properties adds to, or overrides, each broker's configuration.
	Properties map[string]string
	// Users maps names to passwords. If there are any, clients must log in with SASL/PLAIN, and may do only what an
	// ACL allows. Create the ACLs through [Cluster.AdminBrokers].
	Users map[string]string
	// Advertise returns the address at which clients reach a broker, such as that of a proxy in front of listen. It is
	// called once for each broker, before any starts. Traffic between brokers stays direct.
	Advertise func(broker int, listen string) (string, error)
	// Dir holds the nodes' data and logs, and is kept. By default they go in a temporary directory that Close removes.
	Dir string
	// ProductionJVM gives the brokers the heap and the collector of Kafka's own start script. By default they take less
	// memory and start sooner, but can pause for a third of a second, which would show in every measured latency.
	ProductionJVM bool
}

// controllers is the number of nodes, counted from the first, that vote in the metadata quorum.
func (o Options) controllers() int {
	if o.Brokers >= 3 {
		return 3
	}
	return 1
}

// heapFlags returns the flags for a broker's heap and its collector.
func (o Options) heapFlags() []string {
	if o.ProductionJVM {
		return []string{"-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35"}
	}
	return []string{"-Xms256m", "-Xmx1g", "-XX:+UseSerialGC"}
}

// properties returns the text of a node's server.properties.
func (o Options) properties(n *node, all []*node) string {
	replicas := min(o.Brokers, 3)
	inSync := max(replicas-1, 1)
	var voters []string
	for _, voter := range all[:o.controllers()] {
		voters = append(voters, fmt.Sprintf("%d@%s", voter.id, voter.controller))
	}
	p := map[string]string{
		"node.id":                  strconv.Itoa(n.id),
		"process.roles":            "broker",
		"log.dirs":                 filepath.ToSlash(filepath.Join(n.dir, "data")),
		"controller.quorum.voters": strings.Join(voters, ","),

		"listeners":                      "CLIENT://" + n.client + ",INTERNAL://" + n.internal,
		"advertised.listeners":           "CLIENT://" + n.advertised + ",INTERNAL://" + n.internal,
		"listener.security.protocol.map": "CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"inter.broker.listener.name":     "INTERNAL",
		"controller.listener.names":      "CONTROLLER",

		"default.replication.factor":               strconv.Itoa(replicas),
		"offsets.topic.replication.factor":         strconv.Itoa(replicas),
		"transaction.state.log.replication.factor": strconv.Itoa(replicas),
		"min.insync.replicas":                      strconv.Itoa(inSync),
		"transaction.state.log.min.isr":            strconv.Itoa(inSync),

		"auto.create.topics.enable":            "false",
		"offsets.topic.num.partitions":         "4",
		"transaction.state.log.num.partitions": "4",
		"log.cleaner.dedupe.buffer.size":       strconv.Itoa(16 << 20),

		"group.initial.rebalance.delay.ms":                            "0",
		"group.min.session.timeout.ms":                                "1000",
		"group.consumer.min.session.timeout.ms":                       "1000",
		"group.consumer.min.heartbeat.interval.ms":                    "100",
		"group.consumer.heartbeat.interval.ms":                        "200",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",

		"share.coordinator.state.topic.replication.factor": strconv.Itoa(replicas),
		"share.coordinator.state.topic.min.isr":            strconv.Itoa(inSync),
		"share.coordinator.state.topic.num.partitions":     "1",
		"group.share.min.heartbeat.interval.ms":            "100",
		"group.share.heartbeat.interval.ms":                "200",

		// A killed broker's partitions move, and it may register again, only once its session has run out.
		"broker.heartbeat.interval.ms": "500",
		"broker.session.timeout.ms":    "6000",
		// A node that is restarted without a quorum waits for one instead of exiting.
		"initial.broker.registration.timeout.ms": "3600000",
	}
	if n.id < o.controllers() {
		p["process.roles"] += ",controller"
		p["listeners"] += ",CONTROLLER://" + n.controller
	}
	if len(o.Users) > 0 {
		maps.Copy(p, security(o.Users))
	}
	maps.Copy(p, o.Properties)

	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(p)) {
		fmt.Fprintf(&text, "%s=%s\n", name, strings.ReplaceAll(p[name], `\`, `\\`))
	}
	return text.String()
}

func security(users map[string]string) map[string]string {
	var logins strings.Builder
	for name, password := range users {
		fmt.Fprintf(&logins, " user_%s=%q", name, password)
	}
	return map[string]string{
		"listener.security.protocol.map": "CLIENT:SASL_PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"sasl.enabled.mechanisms":        "PLAIN",
		"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		// Only the internal and controller listeners admit anonymous connections.
		"super.users": "User:ANONYMOUS",
		"listener.name.client.plain.sasl.jaas.config": "org.apache.kafka.common.security.plain.PlainLoginModule required" +
			logins.String() + ";",
	}
}
