package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/perkey/perkey/cmd/perkey/internal/console"
	"github.com/perkey/perkey/internal/admin"
	site "github.com/perkey/perkey/internal/dashboard"
	"github.com/perkey/perkey/savepoints"
)

// consoleFlags holds the flags of `perkey console`.
type consoleFlags struct {
	listen, cert, key, logins, memberTokenFile, savepoints string
	members, trusted                                       []string
	actions                                                bool
	interval                                               time.Duration
}

func (p *program) consoleCommand() *cobra.Command {
	var c consoleFlags
	cmd := &cobra.Command{
		Use: "console GROUP", Short: "Serve one page for a whole app", Args: arguments("GROUP"),
		Long: "Serve a page with an app's members, partitions, stuck keys, state, dead letters and savepoints, until Ctrl-C.\n" +
			"It reads Kafka and the members' monitors, and works while the app is down. See docs/console.md.",
		Example: "  perkey console billing\n  perkey console billing --actions --member-token-file token --trust 10.0.0.0/8",
	}
	f := cmd.Flags()
	f.StringVar(&c.listen, "listen", "127.0.0.1:8070", "the `address` to serve at; any but loopback needs --logins")
	f.StringVar(&c.cert, "listen-cert", "", "PEM `file` of a certificate, to serve HTTPS")
	f.StringVar(&c.key, "listen-key", "", "PEM `file` of its key, if that is separate")
	f.StringVar(&c.logins, "logins", "", "`file` with a line NAME ROLE TOKEN for each user; the role is view, act or proxy")
	f.BoolVar(&c.actions, "actions", false, "without --logins, let whoever opens the printed link act")
	f.StringArrayVar(&c.members, "member", nil, "the `URL` of a member's monitor, or with no host that of each; may be repeated")
	f.StringVar(&c.memberTokenFile, "member-token-file", "", "`file` with the token of the members' monitors; or set PERKEY_MEMBER_TOKEN")
	f.StringSliceVar(&c.trusted, "trust", nil, "the `hosts` that may be sent that token: addresses, networks, names or *.DOMAIN")
	f.StringVar(&c.savepoints, "savepoints", "", "the `URL` at which to list and take savepoints")
	f.DurationVar(&c.interval, "interval", 2*time.Second, "the pause between two looks at Kafka and the members")
	schemas := schemaFlag(f)
	cmd.MarkFlagsMutuallyExclusive("logins", "actions")
	return p.appCommand(cmd, func(ctx context.Context, app admin.App, _ []string) error {
		config, err := c.config(p.Getenv)
		if err != nil {
			return usage("%w", err)
		}
		if config.Decoder, err = p.decoder(ctx, *schemas); err != nil {
			return err
		}
		// Requests read at the same time, and for a page, so their progress has no place on the terminal.
		app.Notify = func(string) {}
		config.App, config.Log = app, slog.New(slog.NewTextHandler(p.progress, nil))
		return c.serve(ctx, p, config)
	})
}

func (c *consoleFlags) config(getenv func(string) string) (config console.Config, err error) {
	if config.Interval = c.interval; c.interval <= 0 || c.interval > console.MaxInterval {
		return config, fmt.Errorf("--interval must be positive, and at most %v", console.MaxInterval)
	}
	for _, member := range c.members {
		address, err := site.ParseAddress(member)
		if err != nil {
			return config, fmt.Errorf("--member: %w", err)
		}
		config.Members = append(config.Members, address)
	}
	if config.Trusted, err = console.ParseHosts(c.trusted); err != nil {
		return config, fmt.Errorf("--trust: %w", err)
	}
	config.MemberToken = getenv("PERKEY_MEMBER_TOKEN")
	if c.memberTokenFile != "" {
		token, err := readSecret(c.memberTokenFile)
		if err != nil {
			return config, fmt.Errorf("--member-token-file: %w", err)
		}
		config.MemberToken = strings.TrimSpace(token)
		if config.MemberToken == "" {
			return config, errors.New("--member-token-file is empty")
		}
	}
	if strings.ContainsFunc(config.MemberToken, func(c rune) bool { return c < ' ' || c > '~' }) {
		return config, errors.New("the members' token must be one line of ASCII")
	} else if config.MemberToken != "" && len(c.trusted)+len(c.members) == 0 {
		return config, errors.New("say with --trust which hosts may be sent the members' token, since whoever can join the " +
			"group can advertise any address")
	}
	if c.logins != "" {
		content, err := os.ReadFile(c.logins)
		if err == nil {
			config.Logins, err = console.ParseLogins(string(content))
		}
		if err != nil {
			return config, fmt.Errorf("--logins: %w", err)
		}
	}
	if c.savepoints != "" {
		config.Savepoints, err = savepoints.Open(c.savepoints)
	}
	return config, err
}

// open listens. It checks the address first, so that a console with no logins is never open to the network, even briefly.
func (c *consoleFlags) open() (_ net.Listener, scheme string, _ error) {
	address, err := net.ResolveTCPAddr("tcp", c.listen)
	if err != nil {
		return nil, "", usage("--listen: %w", err)
	} else if !address.IP.IsLoopback() && c.logins == "" {
		return nil, "", admin.Refuse("the console shows keys, state and dead letters, so at %s it needs --logins", c.listen)
	}
	var secure *tls.Config
	if c.cert+c.key != "" {
		certificate, err := tls.LoadX509KeyPair(cmp.Or(c.cert, c.key), cmp.Or(c.key, c.cert))
		if err != nil {
			return nil, "", usage("--listen-cert and --listen-key: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --listen", err)
	} else if secure != nil {
		return tls.NewListener(listener, secure), "https", nil
	}
	return listener, "http", nil
}

func (c *consoleFlags) serve(ctx context.Context, p *program, config console.Config) error {
	listener, scheme, err := c.open()
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }() // the server may have closed it
	address := scheme + "://" + listener.Addr().String() + "/"
	if c.actions {
		token := rand.Text()
		config.Logins, address = console.LocalLogins(token), address+"#token="+token
	} else if c.logins == "" {
		config.Logins = console.LocalLogins("")
	}
	err = result(p, map[string]string{"console": address}, func(t *text) {
		t.line("The console of %s is at %s", printable(config.App.Group, 255), address)
		if !c.actions && c.logins == "" {
			t.line("It only shows. To retry, replay or pause from it, add --actions.")
		}
	})
	if err != nil {
		return err
	}

	page := console.New(config)
	ctx, cancel := context.WithCancel(ctx)
	server := &http.Server{
		Handler: page, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() {
		page.Run(ctx)
		// An action that is under way gets a moment to end, and to be logged.
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = server.Shutdown(brief)
		_ = server.Close()
	})
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
