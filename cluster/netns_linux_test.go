package cluster_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/cluster"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/internal/apptest"
)

// The test runs itself twice more, each time in a new network namespace with no way out: as the broker with the owner,
// and as a host. One link between them is Kafka's and the other the cluster's, so a cut leaves the group whole.
const (
	roleVariable                = "PERKEY_TEST_ROLE"
	brokerIP, ownerIP, hostIP   = "10.77.0.1", "10.77.1.1", "10.77.1.2"
	hostsKafkaIP, linkToTheHost = "10.77.0.2", "cluster0"
)

func TestACutOffHostCancelsItsHandlersBeforeTheKeyMovesAndWorksAgainOnceHealed(t *testing.T) {
	switch os.Getenv(roleVariable) {
	case "owner":
		playOwner(t)
	case "host":
		playHost(t)
	default:
		t.Parallel()
		if out, err := inNamespace(exec.Command("ip", "link", "add", "type", "veth")).CombinedOutput(); err != nil {
			t.Skipf("this needs iproute2, and the right to make network namespaces and links: %v %s", err, out)
		}
		out, err := inNamespace(again(t, "owner")).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
}

func again(t *testing.T, role string) *exec.Cmd {
	command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), roleVariable+"="+role)
	command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	return command
}

func inNamespace(command *exec.Cmd) *exec.Cmd {
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	return command
}

func ip(t *testing.T, format string, args ...any) {
	t.Helper()
	out, err := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func raise(t *testing.T, addresses map[string]string) {
	for link, address := range addresses {
		ip(t, "address add %s/24 dev %s", address, link)
		ip(t, "link set %s up", link)
	}
}

func playOwner(t *testing.T) {
	// Each handler appends to one file, which so has the true order of events.
	events := t.TempDir() + "/events"
	host := again(t, "host")
	host.Stdout, host.Stderr = os.Stdout, os.Stderr
	orders, err := host.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, host.Start())
	// The links die with the host, and the broker's address with them, so it must outlast the owner's stop.
	t.Cleanup(func() {
		_ = host.Process.Kill()
		_ = host.Wait()
	})
	ip(t, "link set lo up")
	ip(t, "link add kafka0 type veth peer name kafka1 netns %d", host.Process.Pid)
	ip(t, "link add %s type veth peer name cluster1 netns %d", linkToTheHost, host.Process.Pid)
	raise(t, map[string]string{"kafka0": brokerIP, linkToTheHost: ownerIP})

	s := newScene(apptest.Fake(t, kfake.ListenFn(func(network, _ string) (net.Listener, error) {
		return net.Listen(network, brokerIP+":0")
	})))
	s.config = cluster.Config{Listen: ownerIP + ":0", PlainText: true}
	owner := s.fullOwner(s.counter("owner", noting(events, "owner")), perkey.MaxAttempts(1))
	_, err = fmt.Fprintln(orders, s.Brokers[0], s.Group, events)
	s.NoError(err)
	noted := func() string {
		text, _ := os.ReadFile(events) // it does not exist at first
		return string(text)
	}

	s.send("a=first", "a=stuck")
	owner.Await("the host is stuck", func() bool { return strings.Contains(noted(), "host stuck") })
	ip(t, "link set %s down", linkToTheHost)
	s.plug.Open()
	s.Equal([]string{"a=1@host", "a=2@owner"}, s.outputs(2))
	s.Equal("host first\nhost stuck\nhost cancelled\nowner stuck\n", noted())
	s.False(owner.Status().Hosts[1].Reachable)

	ip(t, "link set %s up", linkToTheHost)
	awaitReach(owner, 1)
	s.plug = s.Gate()
	s.send("plug")
	s.plug.AwaitArrivals(1)
	s.send("a=healed")
	s.Equal([]string{"a=1@host", "a=2@owner", "a=3@host"}, s.outputs(3))
	s.Zero(owner.Status().FailedAttempts)
}

func playHost(t *testing.T) {
	var broker, group, events string
	_, err := fmt.Fscan(bufio.NewReader(os.Stdin), &broker, &group, &events)
	require.NoError(t, err)
	raise(t, map[string]string{"kafka1": hostsKafkaIP, "cluster1": hostIP})
	s := &scene{count: actors.Value("count", codec.Int64()), out: perkey.Output(group+"-out", codec.String(), codec.String())}
	app, err := perkey.New(group, perkey.Brokers(broker), perkey.ExactlyOnce(),
		cluster.Member(cluster.Config{Listen: hostIP + ":0", PlainText: true}),
		perkey.Input(group+"-in", codec.String(), codec.String(), s.counter("host", noting(events, "host"))))
	require.NoError(t, err)
	require.NoError(t, app.Run(t.Context()))
}

// noting appends each record's value to a file. The host does not get past the one that is "stuck".
func noting(path, member string) func(actors.Context, record) error {
	note := func(what string) error {
		file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		_, err = fmt.Fprintln(file, member, what)
		return err
	}
	return func(ctx actors.Context, r record) error {
		if err := note(r.Value); err != nil || member != "host" || r.Value != "stuck" {
			return err
		}
		<-ctx.Done()
		_ = note("cancelled") // the owner checks the file
		return ctx.Err()
	}
}
