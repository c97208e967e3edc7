// Monitoring serves an app's probes, metrics and dashboard, traces its records, and walks through a stuck key.
package main

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/examples/internal/stage"
	"github.com/perkey/perkey/monitor"
	"github.com/perkey/perkey/tracing"
)

func newApp(brokers string, provider trace.TracerProvider) (*perkey.App, error) {
	charge := actors.Func(func(_ actors.Context, order actors.Record[string, string]) error {
		if order.Value == "bad card" {
			return errors.New("the issuer answered 502")
		}
		return nil
	})
	// doc:start tracing
	return perkey.New("billing", perkey.Brokers(brokers),
		perkey.Input("orders", codec.String(), codec.String(), charge),
		perkey.OnFailure(perkey.DeadLetter("dead-orders")),
		tracing.Spans(tracing.Provider(provider)))
	// doc:end
}

func routes(app *perkey.App, token string) http.Handler {
	// doc:start authorizer
	onCall := func(r *http.Request, _ monitor.Action) (operator string, err error) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			return "", errors.New("wrong token")
		}
		return "on-call", nil
	}
	// doc:end
	// doc:start mount
	mux := http.NewServeMux()
	mux.Handle("/perkey/", monitor.Handler(app, monitor.Actions(onCall)))
	// doc:end
	return mux
}

func main() {
	s := stage.Open("orders", "dead-orders")
	defer s.Close()
	spans, token := tracetest.NewSpanRecorder(), rand.Text()
	app := stage.Must(newApp(s.Brokers, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
	server := httptest.NewServer(routes(app, token))
	defer server.Close()
	call := func(method, path string) string {
		request := stage.Must(http.NewRequestWithContext(s.Ctx, method, server.URL+"/perkey/"+path, nil))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := server.Client().Do(request)
		stage.Check(err)
		defer func() { stage.Check(response.Body.Close()) }()
		return string(stage.Must(io.ReadAll(response.Body)))
	}

	s.Send("orders", "ann=ok", "bob=bad card", "cy=ok", "bob=ok", "ann=ok")
	s.Start(app.Run)
	var in perkey.InputStatus
	s.Await(func() bool {
		for _, p := range stage.Must(app.Status(s.Ctx)).Partitions {
			for _, in = range p.Inputs {
				return in.Committed == 1 && in.LogEnd == 5 && in.Backlog() == 2 && in.Blocker.LastError != nil
			}
		}
		return false
	})
	fmt.Printf("%s holds offset %d: %v\n", in.Blocker.Key, in.Blocker.Offset, in.Blocker.LastError)
	for line := range strings.Lines(call(http.MethodGet, "metrics")) {
		if strings.HasPrefix(line, "perkey_lag") || strings.HasPrefix(line, "perkey_backlog") {
			fmt.Print(line)
		}
	}

	fmt.Print(call(http.MethodPost, "give-up?topic=orders&partition=0&offset=1"))
	s.Print("dead-orders", 1)
	s.AwaitFinished(app, 5)
	fmt.Println("first span:", spans.Ended()[0].Name())
}
