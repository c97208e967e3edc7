// Testing is a small billing app, whose tests show the kit: go test ./examples/testing. Run as a program, it shows the
// embedded broker.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/perkeytest"
)

func main() {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	ctx, stop := context.WithTimeout(context.Background(), 2*time.Minute)
	defer stop()

	// doc:start broker
	broker, err := perkeytest.StartBroker(perkeytest.Topics{"charges": 3, "invoices": 1, "dead": 1})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Close()) }()
	app, err := perkey.New("billing", append(options(), perkey.Brokers(broker.Address()))...)
	// doc:end
	if err != nil {
		return err
	}
	err = perkeytest.Produce(ctx, broker, "charges", codec.String(), codec.Int64(),
		actors.Record[string, int64]{Key: "ana", Value: 60}, actors.Record[string, int64]{Key: "ana", Value: 70})
	if err != nil {
		return err
	}

	stopped := make(chan error, 1)
	go func() {
		defer stop()
		stopped <- app.Run(ctx)
	}()
	records, err := perkeytest.Consume(ctx, broker, "invoices", codec.String(), codec.Int64(), 1)
	for _, r := range records {
		fmt.Println("invoice:", r.Key, r.Value)
	}
	stop()
	return errors.Join(<-stopped, err)
}
