package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/perkey/perkey"
)

// doc:start serve
// serve runs a web server and a consumer until ctx ends or either fails, and then stops both cleanly.
func serve(ctx context.Context, listener net.Listener, app *perkey.App) error {
	server := &http.Server{Handler: routes(app), ReadHeaderTimeout: 5 * time.Second}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return app.Run(ctx) })
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
		defer cancel()
		return server.Shutdown(deadline)
	})
	return group.Wait()
}

// doc:end

func routes(app *perkey.App) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		status, err := app.Status(r.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintf(w, "finished %d, given up %d, breaker open %t, rate limit %v\n",
			status.Finished, status.GivenUp, status.BreakerOpen, app.Limits().Rate)
	})
	// doc:start limits
	mux.HandleFunc("POST /pause", func(http.ResponseWriter, *http.Request) { app.Pause() })
	mux.HandleFunc("POST /resume", func(http.ResponseWriter, *http.Request) { app.Resume() })
	mux.HandleFunc("POST /limits", func(w http.ResponseWriter, r *http.Request) {
		limits := app.Limits()
		err := json.NewDecoder(r.Body).Decode(&limits)
		if err == nil {
			err = app.SetLimits(limits)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	// doc:end
	return mux
}
