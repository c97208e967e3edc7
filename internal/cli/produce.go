package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perkey/perkey/internal/admin"
	"github.com/perkey/perkey/internal/commit"
	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/recordfile"
)

type produceFlags struct {
	recordfile.Options
	partitioner string
	headers     []string
}

func (p *program) produceCommand() *cobra.Command {
	var o produceFlags
	cmd := &cobra.Command{
		Use:   "produce TOPIC [FILE]",
		Short: "Write records from lines, JSON Lines or CSV",
		Long: "Write the records of a file, or of standard input, to a topic. A file is checked whole before any is written.\n" +
			"JSON Lines are as `perkey consume --json` writes them, or any objects with --key-column.",
		Example: "  echo 'alice:hello' | perkey produce greetings --key-separator :\n" +
			"  perkey produce orders orders.csv --key-column customer",
		Args: cobra.RangeArgs(1, 2),
	}
	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		file := append(args, "-")[1]
		if err := o.complete(file); err != nil {
			return usage("%w", err)
		}
		return p.connected(func(ctx context.Context, cluster *admin.Cluster, _ []string) error {
			return p.produce(ctx, cluster, args[0], file, o)
		})(ctx, args)
	})
	f := cmd.Flags()
	f.StringVar(&o.Format, "format", "", "lines, jsonl or csv; by default as the file's name ends, or else lines")
	f.StringVar(&o.KeySeparator, "key-separator", "", `in lines, what ends the key; \t is a tab`)
	f.StringVar(&o.KeyColumn, "key-column", "", "the CSV column or JSON field that holds the key")
	f.StringVar(&o.ValueColumn, "value-column", "", "the CSV column that holds the value; by default the row, as JSON")
	f.StringVar(&o.Null, "null", "", "in lines and CSV, a key or value that stands for null, as in a tombstone")
	f.BoolVar(&o.KeepTotalRow, "keep-total-row", false, `in CSV, take a last row that begins with "Total" for a record`)
	f.StringArrayVarP(&o.headers, "header", "H", nil, "a header for every record, as `name=value`; may be repeated")
	f.IntVar(&o.MaxLineBytes, "max-line-bytes", 2<<20, "refuse a longer line")
	partitionerFlag(cmd, &o.partitioner, "java", "how to place keys: java, librdkafka or sarama")
	choices(cmd, "format", recordfile.Lines, recordfile.JSONLines, recordfile.CSV)
	return cmd
}

func (o *produceFlags) complete(file string) error {
	byName := map[string]string{
		".csv": recordfile.CSV, ".tsv": recordfile.CSV, ".jsonl": recordfile.JSONLines, ".ndjson": recordfile.JSONLines,
	}
	o.Format = cmp.Or(o.Format, byName[strings.ToLower(filepath.Ext(file))], recordfile.Lines)
	o.KeySeparator = unescapeTab(o.KeySeparator)
	for _, header := range o.headers {
		name, value, ok := strings.Cut(header, "=")
		if !ok {
			return errors.New("--header takes name=value")
		}
		o.Headers = append(o.Headers, kafka.Header{Key: name, Value: []byte(value)})
	}
	return o.Check()
}

func (p *program) produce(ctx context.Context, cluster *admin.Cluster, name, file string, o produceFlags) error {
	topic, err := cluster.Topic(ctx, name)
	if errors.Is(err, admin.ErrNotFound) {
		return fmt.Errorf("%w; make it with `perkey topics create %s`", err, name)
	} else if err != nil {
		return err
	}
	o.MaxRecordBytes, o.NeedKeys = commit.MaxMessageBytes(topic), commit.Compacted(topic)
	var count int64
	read := func(doing string, visit func(kafka.Message) error) error {
		input, err := p.open(ctx, file)
		if err != nil {
			return err
		}
		defer func() { _ = input.Close() }()
		count = 0
		return recordfile.Read(input, o.Options, func(m kafka.Message) error {
			if count++; count%1000 == 0 {
				p.progress.show(doing + " " + number(count) + " records")
			}
			return visit(m)
		})
	}
	// Half a file in a topic is hard to take back. A pipe can be read only once.
	if info, err := os.Stat(file); file != "-" && err == nil && info.Mode().IsRegular() {
		if err := read("checked", func(kafka.Message) error { return nil }); err != nil {
			return fmt.Errorf("%s: %w; nothing was written", file, err)
		}
	}
	partitioner, err := admin.Partitioner(o.partitioner)
	if err != nil {
		return err
	}
	sender, err := cluster.NewSender(topic, partitioner)
	if err != nil {
		return err
	}
	defer sender.Close()
	err = read("sent", func(m kafka.Message) error { return sender.Send(ctx, m) })
	if err = cmp.Or(err, sender.Flush(ctx)); err != nil {
		if count > 0 {
			p.progress.say("%s record(s) are known to have been written.", number(sender.Acknowledged()))
		}
		return err
	}
	return result(p, map[string]int64{"records": count}, func(t *text) {
		t.line("Wrote %s record(s) to %s.", number(count), name)
	})
}
