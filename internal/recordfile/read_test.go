package recordfile

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/perkey/perkey/internal/kafka"
)

var (
	asCSV   = Options{Format: CSV, KeyColumn: "customer", MaxLineBytes: 100}
	asJSON  = Options{Format: JSONLines, MaxLineBytes: 1000}
	asLines = Options{Format: Lines, KeySeparator: ":", Null: "NULL", MaxLineBytes: 100}
)

func read(text string, o Options) (messages []kafka.Message, err error) {
	err = Read(strings.NewReader(text), o, func(m kafka.Message) error {
		messages = append(messages, m)
		return nil
	})
	return messages, err
}

func message(key, value string) kafka.Message {
	return kafka.Message{Key: []byte(key), Value: []byte(value)}
}

// saved returns a text as different systems save it.
func saved(t *testing.T, text string) map[string]string {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	return map[string]string{
		"clean": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "CR": strings.ReplaceAll(text, "\n", "\r"),
		"byte-order mark": "\ufeff" + text, "UTF-16": utf16, "no last newline": strings.TrimSuffix(text, "\n"),
		"blank lines": "\n" + text + " \n\n",
	}
}

func TestCSVGivesTheSameRecordsHoweverItIsSaved(t *testing.T) {
	variants := saved(t, "customer,note\nzoë,\"a, b\"\nbob,\"x\ny\"\n")
	variants["semicolons"] = "customer;note\nzoë;a, b\nbob;\"x\ny\"\n"
	variants["Excel's hint"] = "sep=;\n" + variants["semicolons"]
	variants["spaced"] = "customer, note\nzoë, \"a, b\"\nbob, \"x\ny\"\n"
	variants["tabs"] = "customer\tnote\nzoë\ta, b\nbob\t\"x\ny\"\n"
	variants["letter case and spaces"] = "Customer , NOTE\nzoë ,\"a, b\"\nbob,\"x\ny\"\n"
	variants["empty rows and columns"] = ",,\ncustomer,note,\nzoë,\"a, b\",\n,,\nbob,\"x\ny\",\n"
	variants["quoted and reordered"] = "\"note\";\"customer\"\n\"a, b\";\"zoë\"\n\"x\ny\";\"bob\"\n"
	for name, text := range variants {
		got, err := read(text, asCSV)
		require.NoError(t, err, name)
		require.Equal(t, []kafka.Message{
			message("zoë", `{"customer":"zoë","note":"a, b"}`), message("bob", `{"customer":"bob","note":"x\ny"}`),
		}, got, name)
	}
}

func TestLinesGiveTheSameRecordsHoweverTheyAreSaved(t *testing.T) {
	for name, text := range saved(t, "zoë:a:b\ngone:NULL\n:\n") {
		got, err := read(text, asLines)
		require.NoError(t, err, name)
		require.Equal(t, []kafka.Message{message("zoë", "a:b"), {Key: []byte("gone")}, message("", "")}, got, name)
	}
	keyed := asJSON
	keyed.KeyColumn = "id"
	for name, text := range saved(t, "{\"ID\":12345678901234567890}\n{\"id\":\"zoë\"}\n") {
		got, err := read(text, keyed)
		require.NoError(t, err, name)
		require.Equal(t, []kafka.Message{
			message("12345678901234567890", `{"ID":12345678901234567890}`), message("zoë", `{"id":"zoë"}`),
		}, got, name)
	}
}

func TestAPrintedRecordReadsBackTheSame(t *testing.T) {
	for _, data := range [][]byte{nil, {}, []byte("null"), []byte("a\n\"<\x00"), {0xff, 0}} {
		headers := []kafka.Header{{Key: "h", Value: data}, {Key: "h", Value: []byte("again")}}
		line, err := json.Marshal(NewEnvelope("t", 1, kafka.Record{Key: data, Value: data, Headers: headers}))
		require.NoError(t, err)
		got, err := read(string(line), asJSON)
		require.NoError(t, err)
		require.Equal(t, []kafka.Message{{Key: data, Value: data, Headers: headers}}, got)
	}
}

func TestAFaultNamesItsLineAndCause(t *testing.T) {
	small, compacted := asLines, asJSON
	small.MaxRecordBytes, compacted.NeedKeys = 130, true
	for _, c := range []struct {
		options    Options
		text, want string
	}{
		{asCSV, "Orders of May\ncustomer,note\n", `line 1: the header has no column "customer"`},
		{asCSV, "customer,Note,note\n", `line 1: the header has the column "note" twice`},
		{asCSV, "\r\ncustomer,note\r\n\r\na,1,5\r\n", "line 4: field 3 has no name"},
		{asCSV, "customer,note\na,\"1\n2\"\nb\n", `line 4: the row ends before the column "note"`},
		{asCSV, "customer,note\n,1\n", `line 2: the column "customer" is empty`},
		{asCSV, "customer,note\na,1\nCustomer,Note\n", "line 3: the row repeats the header"},
		{asCSV, "customer,note\na,1\nTotal,1\n,\n", "line 3: the last row looks like a spreadsheet's total"},
		{asCSV, "day,customer,note\n1,a,1\nGRAND TOTAL:,,1", "line 3: the last row looks like"},
		{asCSV, "customer,note\na,\"open\nb,2\n", "line 2: extraneous or missing"},
		{asCSV, "customer,note\nzo\xeb,1\n", "line 2: it is not UTF-8"},
		{asLines, "a:1\nb\n", `line 2: it has no ":"`},
		{asLines, "a\x00:\x00", "line 1: it is not UTF-8"},
		{small, "a:1\na:12\n", "line 2: the record takes 131 bytes"},
		{asJSON, `{"key":"a"}`, `line 1: it has no "value"`},
		{asJSON, `{"id":1,"value":2}`, "--key-column"},
		{asJSON, `{"value":1} {"value":2}`, "line 1: something follows"},
		{compacted, `{"value":1}`, "line 1: the record has no key"},
	} {
		_, err := read(c.text, c.options)
		require.ErrorContains(t, err, c.want)
		_, isInput := errors.AsType[*Error](err)
		require.True(t, isInput, c.want)
	}
}

func TestARowCalledTotalIsARecordIfOthersFollowOrTheUserSaysSo(t *testing.T) {
	o := asCSV
	o.ValueColumn = "n"
	want := []kafka.Message{message("Total", "1"), message("Sum", "2"), message("a", "3")}
	got, err := read("customer,n\nTotal,1\nSum,2\n\na,3\n", o)
	require.NoError(t, err)
	require.Equal(t, want, got)

	o.KeepTotalRow = true
	got, err = read("customer,n\nTotal,1\nSum,2\n", o)
	require.NoError(t, err)
	require.Equal(t, want[:2], got)
}

type endless string

func (e endless) Read(to []byte) (int, error) { return copy(to, e), nil }

func TestALineThatNeverEndsIsRefused(t *testing.T) {
	ignore := func(kafka.Message) error { return nil }
	require.ErrorContains(t, Read(endless("x"), asLines, ignore), "line 1: it is longer than 100 bytes")
	openQuote := io.MultiReader(strings.NewReader("customer,note\n\na,\""), endless("\n"))
	require.ErrorContains(t, Read(openQuote, asCSV, ignore), "line 3: it is longer than 100 bytes")
}
