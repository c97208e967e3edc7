package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/internal/admin/admintest"
	"github.com/perkey/perkey/internal/recordfile"
	"github.com/perkey/perkey/router"
)

func TestDevKeepsTopicsAndRecords(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	broker, sh := dev(t, dir)
	require.Contains(t, broker.err.String(), "development only")
	sh.ok("topics", "create", "kept")
	sh.fails(exitRefused, `"kept" exists already`, "topics", "create", "kept")
	sh.ok("topics", "create", "gone")
	sh.pipe("a:1\na:2\n", "produce", "kept", "--key-separator", ":")
	sh.ok("topics", "grow", "kept", "--partitions", "3")
	sh.fails(exitRefused, "cannot remove", "topics", "grow", "kept", "--partitions", "2")
	sh.ok("topics", "delete", "gone")
	require.Zero(t, broker.interrupt())

	_, sh = dev(t, dir)
	require.JSONEq(t, `[{"name":"kept","partitions":3,"replication":1,"offsets":2}]`, sh.ok("topics", "--json"))
	require.Equal(t, "a\t1\na\t2\n", sh.ok("consume", "kept", "--key-separator", `\t`))
	require.Equal(t, "1\n", sh.ok("consume", "kept", "--limit", "1"))
	require.Equal(t, "2\n", sh.ok("consume", "kept", "--partition", "0", "--from", "1"))
	require.Equal(t, "1\n2\n", sh.ok("consume", "kept", "--from", "1h"))
	require.Empty(t, sh.ok("consume", "kept", "--from", "2999-01-01T00:00:00Z"))
}

func TestKeysHeadersAndTombstonesSurviveACopy(t *testing.T) {
	t.Parallel()
	sh := shellOn(t, admintest.Embedded(t))
	records := `{"key":"a","value":null,"headers":[{"key":"h","value":"1"},{"key":"h","value":null}]}` + "\n" +
		`{"key":null,"value":""}` + "\n" + `{"key_base64":"/w==","value_base64":"/gA="}` + "\n"
	sh.ok("topics", "create", "from", "to")
	follower := sh.start("", "consume", "to", "--follow", "--json")
	sh.ok("produce", "from", sh.file("records.JSONL", records))
	printed := sh.ok("consume", "from", "--json")
	require.JSONEq(t, `{"records":3}`, sh.pipe(printed, "produce", "to", "--format=jsonl", "--json"))
	follower.out.await(t, "key_base64")
	require.Zero(t, follower.interrupt())
	require.Equal(t, records, regexp.MustCompile(`"topic".*?Z",`).ReplaceAllString(follower.out.String(), ""))
}

func TestProducePlacesKeysAndWritesNothingOfABadFile(t *testing.T) {
	t.Parallel()
	sh := shellOn(t, admintest.Embedded(t))
	sh.ok("topics", "create", "t", "--partitions", "7")
	const good = "\ufeffID;Amount\r\nann;1,5\r\n;\r\n"
	sh.fails(exitBadInput, "line 4", "produce", "t", sh.file("bad.csv", good+"bob\r\n"), "--key-column", "id")
	require.Empty(t, sh.ok("consume", "t"))

	sh.ok("produce", "t", sh.file("good.csv", good), "--key-column", "id", "--partitioner", "sarama", "-H", "from=csv")
	line := strings.TrimSpace(sh.ok("consume", "t", "--json"))
	require.Equal(t, router.Sarama([]byte("ann"), 7), decode[recordfile.Envelope](t, line).Partition)
	require.Contains(t, line,
		`"key":"ann","value":"{\"amount\":\"1,5\",\"id\":\"ann\"}","headers":[{"key":"from","value":"csv"}]`)
}
