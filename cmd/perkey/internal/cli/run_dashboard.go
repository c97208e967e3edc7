package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/internal/dashboard"
	"github.com/perkey/perkey/monitor"
)

// hostDashboard is the monitor of `perkey run`. Its address and its token outlast the reloads of the app.
type hostDashboard struct {
	tokenFile      string
	address, token string
	handler        atomic.Pointer[http.Handler]
}

func (d *hostDashboard) declare(cmd *cobra.Command) {
	// There is no flag for the token itself, which other users of the machine could read.
	cmd.Flags().StringVar(&d.tokenFile, "http-token-file", "",
		"`file` with the token that allows the dashboard's actions; or set PERKEY_HTTP_TOKEN")
}

func (d *hostDashboard) options() []perkey.Option {
	if d.address == "" {
		return nil
	}
	return []perkey.Option{monitor.Advertise(d.address)}
}

func (d *hostDashboard) show(app *perkey.App) {
	if d.address == "" {
		return
	}
	var options []monitor.Option
	if d.token != "" {
		options = append(options, monitor.Actions(monitor.Token(d.token)))
	}
	handler := monitor.Handler(app, options...)
	d.handler.Store(&handler)
}

func (d *hostDashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The page also posts its searches, to keep keys out of URLs.
	searches := path.Base(r.URL.Path) == "lookup" || path.Base(r.URL.Path) == "stuck"
	switch handler := d.handler.Load(); {
	case r.Method == http.MethodPost && d.token == "" && !searches:
		http.Error(w, "actions need a token; start the host with http-token-file or PERKEY_HTTP_TOKEN", http.StatusForbidden)
	case handler != nil:
		(*handler).ServeHTTP(w, r)
	case r.URL.Path != "/livez": // A worker that loads a model for minutes must not get its host restarted.
		http.Error(w, "the workers are starting", http.StatusServiceUnavailable)
	}
}

func (h *host) readToken() (string, error) {
	token := h.Getenv("PERKEY_HTTP_TOKEN")
	if file := h.dashboard.tokenFile; file != "" {
		var err error
		if token, err = readSecret(file); err != nil {
			return "", h.settingError("http-token-file", "cannot be read: %v", err)
		}
	} else if token == "" {
		return "", nil
	}
	token = strings.TrimSpace(strings.TrimPrefix(token, "\ufeff")) // The variable may have been filled from a file.
	if !dashboard.AcceptableToken(token) {
		return "", usage("the dashboard's token must be at least %d characters of ASCII, with no spaces; "+
			"`openssl rand -hex 16` makes one", dashboard.MinTokenLength)
	}
	return token, nil
}

func (h *host) serveDashboard() (stop func(), err error) {
	d := &h.dashboard
	if h.http == "" && d.tokenFile != "" {
		return nil, h.settingError("http-token-file", "is for the dashboard, which needs http")
	} else if h.http == "" {
		return func() {}, nil
	}
	if d.token, err = h.readToken(); err != nil {
		return nil, err
	}
	name, port, err := net.SplitHostPort(h.http)
	if err != nil {
		name, port = "", h.http
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(name, "127.0.0.1"), port))
	if err != nil {
		return nil, h.settingError("http", "takes a free PORT or HOST:PORT: %v", err)
	}
	d.address = "http://" + listener.Addr().String() + "/"
	link := d.address
	// Only a token that dies with this process is printed.
	if d.token == "" && h.dev {
		d.token = rand.Text()
		link += "#token=" + d.token
	}
	server := &http.Server{Handler: d, ReadHeaderTimeout: 10 * time.Second}
	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			h.logger.Error("the dashboard has stopped", "error", err)
		}
	}()
	h.progress.say("The dashboard is at %s", link)
	return func() {
		_ = server.Close() // the program is ending
		<-served
	}, nil
}
