package main

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/perkeytest"
)

func Example() {
	main()
	// Output: invoice: ana 130
}

// doc:start first
func TestAQuietCustomerIsInvoicedAfterAnHour(t *testing.T) {
	kit := perkeytest.New(t, options()...)
	charges := perkeytest.Open(kit, "charges", codec.String(), codec.Int64())
	invoices := perkeytest.Open(kit, "invoices", codec.String(), codec.Int64())

	charges.Pipe("ana", 30)
	charges.Pipe("ana", 12)
	require.Equal(t, int64(42), perkeytest.State(kit, codec.String(), "ana", owed.Get))
	require.Empty(t, invoices.Values())

	kit.Advance(time.Hour)
	require.Equal(t, []int64{42}, invoices.Values())
	require.Empty(t, kit.Entries())
}

// doc:end

func TestFailuresChargeNothingTwice(t *testing.T) {
	kit := perkeytest.New(t, options()...)
	charges := perkeytest.Open(kit, "charges", codec.String(), codec.Int64())
	dead := perkeytest.Open(kit, "dead", codec.String(), codec.Int64())

	// doc:start failures
	kit.Fail(errors.New("a passing failure"))
	charges.Pipe("ana", 1)
	kit.Advance(time.Second) // past the back-off

	kit.Fail(actors.Permanent(errors.New("a bad record")))
	charges.Pipe("ana", 20)
	require.Equal(t, []int64{20}, dead.Values())

	charges.Write(actors.Record[string, int64]{Key: "ana", Value: 4})
	kit.Crash()
	kit.Run()
	require.Equal(t, int64(5), perkeytest.State(kit, codec.String(), "ana", owed.Get))
	// doc:end
}

func TestNoOrderOrRestartChangesAnInvoice(t *testing.T) {
	// doc:start seeds
	for seed := uint64(1); seed <= 50; seed++ {
		kit := perkeytest.Config{Partitions: 3, Seed: seed}.New(t, options()...)
		charges := perkeytest.Open(kit, "charges", codec.String(), codec.Int64())
		for _, customer := range []string{"ana", "ben", "ana", "eve", "ben", "eve"} {
			charges.Write(actors.Record[string, int64]{Key: customer, Value: 60})
		}
		for range seed % 20 {
			kit.Step()
		}
		kit.Restart()
		kit.Run()
		invoices := perkeytest.Open(kit, "invoices", codec.String(), codec.Int64())
		require.Equal(t, []int64{120, 120, 120}, invoices.Values(), "seed %d", seed)
	}
	// doc:end
}
