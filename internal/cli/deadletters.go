package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/perkey/perkey/internal/admin"
	"github.com/perkey/perkey/internal/deadletters"
	"github.com/perkey/perkey/internal/recordfile"
)

func (p *program) deadLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "dead-letters", Short: "List an app's dead letters, and hand them back to it", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("say list or replay") },
	}
	cmd.AddCommand(p.listLettersCommand(), p.replayCommand())
	return cmd
}

type listedLetter struct {
	recordfile.Envelope
	Origin   string `json:"origin"`
	Attempts int    `json:"attempts"`
	Error    string `json:"error"`
	// Status is "waiting", "replayed" or "timer".
	Status string `json:"status"`
}

func listed(topic string, letter deadletters.Letter) listedLetter {
	header := func(name string) string {
		value, _ := letter.Header(name)
		return value
	}
	attempts, _ := strconv.Atoi(header("attempts")) // zero if perkey did not write the letter
	l := listedLetter{
		Envelope: recordfile.NewEnvelope(topic, letter.Partition, letter.Record),
		Origin:   header("topic") + "/" + header("partition"), Attempts: attempts, Error: header("error"),
		Status: "waiting",
	}
	if timer, is := letter.Timer(); is {
		l.Origin, l.Status = l.Origin+" timer "+timer, "timer"
		return l
	}
	if l.Origin += "@" + header("offset"); letter.Replayed {
		l.Status = "replayed"
	}
	return l
}

func (p *program) listLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list GROUP TOPIC", Short: "List a group's dead letters in a topic", Args: arguments("GROUP", "TOPIC"),
	}
	all := cmd.Flags().Bool("all", false, "include those that have been replayed")
	return p.appCommand(cmd, func(ctx context.Context, app admin.App, args []string) error {
		// The columns have fixed widths, so that a long list need not be held.
		const row = "%-10s  %-8s  %-24s  %-20s  %s\n"
		out, count := bufio.NewWriter(p.Out), 0
		others, err := deadletters.List(ctx, app, args[0], func(letter deadletters.Letter) error {
			if letter.Replayed && !*all {
				return nil
			}
			l := listed(args[0], letter)
			if count++; p.json {
				return writeJSON(out, l)
			} else if count == 1 {
				_, _ = fmt.Fprintf(out, row, "LETTER", "STATUS", "ORIGIN", "KEY", "ERROR") // an error stays with out
			}
			_, err := fmt.Fprintf(out, row, fmt.Sprintf("%d@%d", letter.Partition, letter.Offset), l.Status,
				printable(l.Origin, 80), printable(string(letter.Key), 40), printable(firstLine(l.Error), 120))
			return err
		})
		if err == nil && count == 0 {
			p.progress.say("No dead letter of group %q is waiting in %s.", app.Group, args[0])
			if others > 0 {
				p.progress.say("It has %s record(s) that are not this group's, so check both names.", number(others))
			}
		}
		return errors.Join(err, out.Flush())
	})
}

func (p *program) replayCommand() *cobra.Command {
	var o deadletters.Options
	cmd := &cobra.Command{
		Use: "replay GROUP TOPIC", Short: "Hand a group's dead letters back to it alone", Args: arguments("GROUP", "TOPIC"),
		Long: "Hand a group's dead letters back to it, in order and once each. The app needs perkey.AcceptReplays(),\n" +
			"and may be running. Without --execute it only counts them. If it is killed, run it again.",
	}
	cmd.Flags().IntVar(&o.Limit, "limit", 0, "replay at most this many")
	cmd.Flags().BoolVar(&o.Execute, "execute", false, "replay them")
	return p.appCommand(cmd, func(ctx context.Context, app admin.App, args []string) error {
		if o.Limit < 0 || o.Limit == 0 && cmd.Flags().Changed("limit") {
			return usage("--limit must be at least 1")
		}
		report, err := deadletters.Replay(ctx, app, args[0], o)
		if err != nil {
			return err
		}
		return result(p, report, func(t *text) {
			t.line("%s dead letter(s) go to %s.", number(report.Letters), app.Replays())
			if report.Timers > 0 {
				t.line("%s timer(s) cannot be replayed, and are passed over.", number(report.Timers))
			}
			t.verdict(report.Executed)
		})
	})
}
