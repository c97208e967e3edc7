package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/codec"
)

// newConsumer posts each customer's notifications to a URL, in order.
func newConsumer(brokers, url string) (*perkey.App, error) {
	// doc:start call
	post := actors.Func(func(ctx actors.Context, r actors.Record[string, []byte]) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(r.Value))
		if err != nil {
			return err
		}
		// A record can be handled again after a crash. Its ID is then the same.
		request.Header.Set("Idempotency-Key", r.ID())
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		_, _ = io.Copy(io.Discard, response.Body) // so that the connection is used again

		switch status := response.StatusCode; {
		case status < 300:
			return nil
		case status == http.StatusTooManyRequests:
			seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
			return actors.RetryAfter(time.Duration(max(seconds, 1)) * time.Second)
		case status == http.StatusBadRequest, status == http.StatusUnprocessableEntity:
			return actors.Permanent(fmt.Errorf("the notification was refused with %d", status))
		default:
			return fmt.Errorf("the service answered %d", status)
		}
	})
	// doc:end

	// doc:start options
	return perkey.New("notifier", perkey.Brokers(brokers),
		perkey.Input("notifications", codec.String(), codec.Bytes(), post),
		perkey.Concurrency(50), perkey.RateLimit(200), perkey.KeyRateLimit(20),
		perkey.AttemptTimeout(10*time.Second), perkey.MaxAttempts(10),
		perkey.OnFailure(perkey.DeadLetter("notifications-dead")),
		perkey.Breaker(5, time.Second))
	// doc:end
}
