package recordfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/perkey/perkey/internal/kafka"
)

// The formats.
const (
	Lines     = "lines"
	JSONLines = "jsonl"
	CSV       = "csv"
)

// Options says how to read a file. Its errors use the names of the produce command's flags.
type Options struct {
	Format                 string
	KeySeparator           string
	KeyColumn, ValueColumn string
	// Null, unless empty, is the key or value that stands for null.
	Null string
	// KeepTotalRow takes a last row of CSV for a record even if it looks like a spreadsheet's total.
	KeepTotalRow bool
	// Headers are added to every record.
	Headers      []kafka.Header
	MaxLineBytes int
	// MaxRecordBytes, if positive, and NeedKeys say what the topic takes.
	MaxRecordBytes int
	NeedKeys       bool
}

// Check refuses options that do not go together.
func (o Options) Check() error {
	switch {
	case o.Format != Lines && o.Format != JSONLines && o.Format != CSV:
		return fmt.Errorf("there is no --format %q; choose lines, jsonl or csv", o.Format)
	case o.MaxLineBytes < 1 || o.MaxLineBytes > 1<<30:
		return errors.New("--max-line-bytes must be from 1 to 1073741824")
	case o.Format == CSV && o.KeyColumn == "":
		return errors.New("CSV needs a --key-column")
	case o.Format == Lines && o.KeyColumn != "":
		return errors.New("--key-column needs --format csv or jsonl")
	case o.Format != CSV && o.ValueColumn != "":
		return errors.New("--value-column needs --format csv")
	case o.Format != CSV && o.KeepTotalRow:
		return errors.New("--keep-total-row needs --format csv")
	case o.Format != Lines && o.KeySeparator != "":
		return errors.New("--key-separator needs --format lines")
	case o.Format == JSONLines && o.Null != "":
		return errors.New("JSON has a null of its own; drop --null")
	}
	return nil
}

// Error is a fault in the input.
type Error struct {
	Line  int
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Cause) }
func (e *Error) Unwrap() error { return e.Cause }

// Text returns a file's text as UTF-8. It is taken for that, unless a byte-order mark says UTF-16.
func Text(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

type emitter func(line int, m kafka.Message) error

// Read visits a file's records, which the visitor may keep. Blank lines and rows hold none.
func Read(file io.Reader, o Options, visit func(kafka.Message) error) error {
	emit := func(line int, m kafka.Message) error {
		m.Headers = append(m.Headers, o.Headers...)
		if o.MaxRecordBytes > 0 && m.Size() > o.MaxRecordBytes {
			return &Error{line, fmt.Errorf("the record takes %d bytes, but the topic's max.message.bytes is %d",
				m.Size(), o.MaxRecordBytes)}
		}
		if o.NeedKeys && m.Key == nil {
			return &Error{line, errors.New("the record has no key, which a compacted topic needs")}
		}
		return visit(m)
	}
	lines := &lineReader{from: bufio.NewReader(Text(file)), limit: o.MaxLineBytes}
	if o.Format == CSV {
		return readCSV(lines, o, emit)
	}
	for {
		line, err := lines.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		m, err := o.parse(line)
		if err != nil {
			return &Error{lines.number, err}
		}
		if err := emit(lines.number, m); err != nil {
			return err
		}
	}
}

func (o Options) parse(line []byte) (kafka.Message, error) {
	switch {
	case o.Format == JSONLines && o.KeyColumn != "":
		return parseObject(line, o.KeyColumn)
	case o.Format == JSONLines:
		return parseEnvelope(line)
	case o.KeySeparator == "":
		return kafka.Message{Value: o.nullable(line)}, nil
	}
	key, value, found := bytes.Cut(line, []byte(o.KeySeparator))
	if !found {
		return kafka.Message{}, fmt.Errorf("it has no %q to end its key", o.KeySeparator)
	}
	return kafka.Message{Key: o.nullable(key), Value: o.nullable(value)}, nil
}

func (o Options) nullable(data []byte) []byte {
	if o.Null != "" && string(data) == o.Null {
		return nil
	}
	return data
}

// lineReader reads lines of text that end in LF, CRLF or CR.
type lineReader struct {
	from    *bufio.Reader
	limit   int
	number  int
	afterCR bool
}

func (r *lineReader) next() ([]byte, error) {
	r.number++
	line := []byte{}
	for {
		b, err := r.from.ReadByte()
		if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
			return nil, err
		}
		skip := b == '\n' && r.afterCR
		switch r.afterCR = b == '\r'; {
		case skip:
		case err != nil || b == '\n' || b == '\r':
			if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
				return nil, &Error{r.number, errors.New("it is not UTF-8 text; save the file as UTF-8, or put binary " +
					"data in JSON Lines as value_base64")}
			}
			return line, nil
		case len(line) == r.limit:
			return nil, r.tooLong(r.number)
		default:
			line = append(line, b)
		}
	}
}

func (r *lineReader) tooLong(line int) error {
	return &Error{line, fmt.Errorf("it is longer than %d bytes; check the file's format and quotes, or raise "+
		"--max-line-bytes", r.limit)}
}
