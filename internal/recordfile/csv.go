package recordfile

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/perkey/perkey/internal/kafka"
)

const delimiters = ",;\t|"

// table is a CSV file's header. Its names are trimmed and in lower case, so that their spelling changes no record.
type table struct {
	Options
	names      []string
	delimiter  rune
	key, value int
	// spaced says that the header has a space after a delimiter, so those in rows are no part of a cell.
	spaced bool
}

func readCSV(lines *lineReader, o Options, emit emitter) error {
	t, err := readHeader(lines, o)
	if t == nil {
		return err
	}
	source, before := &rowSource{lines: lines}, lines.number
	rows := csv.NewReader(source)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = t.delimiter, -1, true
	rows.TrimLeadingSpace = t.spaced
	send := func(line int, row []string) error {
		m, err := t.record(row)
		if err != nil {
			return &Error{line, err}
		}
		return emit(line, m)
	}
	// A row that may be the closing total waits here until it is known whether another follows.
	var total []string
	var totalLine int
	for {
		source.rowBytes = 0
		row, err := rows.Read()
		if err == nil && !slices.ContainsFunc(row, filled) {
			continue
		}
		if total != nil {
			if errors.Is(err, io.EOF) {
				return &Error{totalLine, errTotalRow}
			}
			if err := send(totalLine, total); err != nil {
				return err
			}
			total = nil
		}
		if parse, ok := errors.AsType[*csv.ParseError](err); ok {
			return &Error{before + parse.StartLine, fmt.Errorf("%w; put the field in quotes, and double any in it", parse.Err)}
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if line, _ := rows.FieldPos(0); !o.KeepTotalRow && labelsTotal(row[slices.IndexFunc(row, filled)]) {
			total, totalLine = slices.Clone(row), before+line
		} else if err := send(before+line, row); err != nil {
			return err
		}
	}
}

var errTotalRow = errors.New("the last row looks like a spreadsheet's total; remove it or, if it is a record, " +
	"give `perkey produce` --keep-total-row")

func labelsTotal(cell string) bool {
	switch strings.TrimSuffix(columnName(cell), ":") {
	case "total", "totals", "grand total", "subtotal", "sum":
		return true
	}
	return false
}

func filled(cell string) bool { return strings.TrimSpace(cell) != "" }

func columnName(cell string) string { return strings.ToLower(strings.TrimSpace(cell)) }

// precedesHeader reports whether a line is a blank row, or Excel's note of the delimiter.
func precedesHeader(line []byte) bool {
	rest := string(bytes.Trim(line, delimiters+` "`))
	return rest == "" || rest == "sep="
}

// readHeader returns nil for an empty file. The delimiter is the one under which the header has the key's column.
func readHeader(lines *lineReader, o Options) (*table, error) {
	var header []byte
	for precedesHeader(header) {
		var err error
		if header, err = lines.next(); errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	for _, delimiter := range delimiters {
		t := &table{Options: o, delimiter: delimiter}
		t.spaced = delimiter != '\t' && bytes.Contains(header, []byte{byte(delimiter), ' '})
		reader := csv.NewReader(bytes.NewReader(header))
		reader.Comma, reader.TrimLeadingSpace = delimiter, t.spaced
		names, _ := reader.Read() // under the wrong delimiter, quotes are out of place
		for _, name := range names {
			t.names = append(t.names, columnName(name))
		}
		if t.key = slices.Index(t.names, columnName(o.KeyColumn)); t.key < 0 {
			continue
		}
		if err := t.check(); err != nil {
			return nil, &Error{lines.number, err}
		}
		return t, nil
	}
	return nil, &Error{lines.number, fmt.Errorf("the header has no column %q; the first row must name the columns, so "+
		"remove any title above it, or correct --key-column", o.KeyColumn)}
}

func (t *table) check() error {
	for i, name := range t.names {
		if name != "" && slices.Index(t.names, name) != i {
			return fmt.Errorf("the header has the column %q twice; rename one", name)
		}
	}
	if t.value = slices.Index(t.names, columnName(t.ValueColumn)); t.ValueColumn != "" && t.value < 0 {
		return fmt.Errorf("the header has no column %q; correct --value-column", t.ValueColumn)
	}
	return nil
}

func (t *table) record(row []string) (m kafka.Message, err error) {
	for i := range max(len(row), len(t.names)) {
		named := i < len(t.names) && t.names[i] != ""
		if named && i >= len(row) {
			return m, fmt.Errorf("the row ends before the column %q; give it a field for each column", t.names[i])
		}
		if !named && i < len(row) && filled(row[i]) {
			return m, fmt.Errorf("field %d has no name in the header; name it, or quote a field that holds a %q",
				i+1, t.delimiter)
		}
	}
	if columnName(row[t.key]) == t.names[t.key] && slices.EqualFunc(row, t.names, func(cell, name string) bool {
		return columnName(cell) == name
	}) {
		return m, errors.New("the row repeats the header; remove it")
	}
	// A stray space would make another key, with its own order and state.
	key := strings.TrimSpace(row[t.key])
	if key == "" {
		return m, fmt.Errorf("the column %q is empty; give the row a key, or the --null marker", t.names[t.key])
	}
	row[t.key], m.Key = key, t.nullable([]byte(key))
	if t.ValueColumn != "" {
		m.Value = t.nullable([]byte(row[t.value]))
		return m, nil
	}
	object := map[string]*string{}
	for i, name := range t.names {
		if name == "" {
			continue
		}
		if object[name] = &row[i]; t.Null != "" && row[i] == t.Null {
			object[name] = nil
		}
	}
	var value bytes.Buffer
	encoder := json.NewEncoder(&value)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(object)
	m.Value = bytes.TrimSpace(value.Bytes())
	return m, err
}

// rowSource feeds the CSV reader no more than a line at a time, so that a quote which is never closed is refused at the
// size limit, and not after the whole file has been read into it.
type rowSource struct {
	lines             *lineReader
	pending           []byte
	rowBytes, rowLine int
}

func (s *rowSource) Read(to []byte) (int, error) {
	if len(s.pending) == 0 {
		line, err := s.lines.next()
		if err != nil {
			return 0, err
		}
		if s.rowBytes == 0 {
			s.rowLine = s.lines.number
		}
		if s.rowBytes+len(line) > s.lines.limit {
			return 0, s.lines.tooLong(s.rowLine)
		}
		if s.pending = append(line, '\n'); len(line) > 0 || s.rowBytes > 0 {
			s.rowBytes += len(s.pending)
		}
	}
	n := copy(to, s.pending)
	s.pending = s.pending[n:]
	return n, nil
}
