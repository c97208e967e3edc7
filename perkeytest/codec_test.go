package perkeytest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/perkeytest"
)

// flaky cannot decode the value that *down names.
type flaky struct {
	codec.Codec[string]
	down *string
}

func (f flaky) Decode(data []byte) (string, error) {
	if string(data) == *f.down {
		return "", codec.Temporary(errDown)
	}
	return f.Codec.Decode(data)
}

func TestATemporaryCodecErrorHoldsReadingBackAndLosesNothing(t *testing.T) {
	for seed := range uint64(5) {
		down := "b"
		together := actors.Func(counter).Uses(out, count).OrderBy(func(record) string { return "all" })
		kit := perkeytest.Config{Seed: seed}.New(t,
			perkey.Input("in", text, flaky{text, &down}, together), perkey.OnFailure(perkey.DeadLetter("dead")))
		in, results := perkeytest.Open(kit, "in", text, text), perkeytest.Open(kit, "out", text, text)
		for _, value := range []string{"a", "b", "c"} {
			in.Pipe("k", value)
		}
		kit.Advance(3 * time.Second)
		require.Equal(t, []string{"a1"}, results.Values())

		down = ""
		kit.Advance(time.Second)
		require.Equal(t, []string{"b2", "c3"}, results.Values())
		require.Empty(t, perkeytest.Open(kit, "dead", text, text).Values())
	}
}
