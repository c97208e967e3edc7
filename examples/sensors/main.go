// Sensors averages each sensor's readings in batches, and applies only the newest of its settings. The readings
// are Avro, with their schema in a registry.
package main

import (
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/codec/registry"
	"github.com/perkey/perkey/examples/internal/stage"
)

// doc:start registry
type reading struct {
	Celsius float64 `avro:"celsius"`
}

func readingCodec(registryURL string) (codec.Codec[reading], error) {
	client, err := sr.NewClient(sr.URLs(registryURL))
	if err != nil {
		return nil, err
	}
	return registry.Avro[reading](registry.Subject{
		Client: client, Name: "readings-value", Register: true,
		Schema: `{"type": "record", "name": "reading", "fields": [{"name": "celsius", "type": "double"}]}`,
	})
}

// doc:end

func newApp(brokers string, readings codec.Codec[reading]) (*perkey.App, error) {
	averages := perkey.Output("averages", codec.String(), codec.JSON[float64]())
	applied := perkey.Output("applied", codec.String(), codec.String())

	// doc:start batch
	average := actors.Batch(3, time.Second, func(ctx actors.Context, batch []actors.Record[string, reading]) error {
		var sum float64
		for _, r := range batch {
			sum += r.Value.Celsius
		}
		return averages.Emit(ctx, batch[0].Key, sum/float64(len(batch)))
	}).Uses(averages)

	apply := actors.Func(func(ctx actors.Context, r actors.Record[string, string]) error {
		return applied.Emit(ctx, r.Key, r.Value)
	}).NewestOnly().Uses(applied)
	// doc:end

	return perkey.New("sensors", perkey.Brokers(brokers),
		perkey.Input("readings", codec.String(), readings, average),
		perkey.Input("settings", codec.String(), codec.String(), apply))
}

func main() {
	schemas := srfake.New()
	defer schemas.Close()
	s := stage.Open("readings", "settings", "averages", "applied")
	defer s.Close()

	readings := stage.Must(readingCodec(schemas.URL()))
	from := func(sensor string, celsius float64) string {
		return sensor + "=" + string(stage.Must(readings.Encode(reading{celsius})))
	}
	s.Send("readings", from("attic", 20), from("cellar", 9), from("attic", 21), from("attic", 25), from("attic", 30))
	s.Send("settings", "boiler=eco", "boiler=off", "boiler=comfort")

	s.Start(stage.Must(newApp(s.Brokers, readings)).Run)
	s.Print("averages", 3)
	s.Print("applied", 1)
}
