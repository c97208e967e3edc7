package join_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/codec"
	"github.com/perkey/perkey/join"
	"github.com/perkey/perkey/perkeytest"
)

// cold fails the first call of each method, as a codec does whose registry is down for a while.
type cold struct{ encoded, decoded bool }

func fault(warm *bool) error {
	if !*warm {
		*warm = true
		return codec.Temporary(errors.New("the registry is down"))
	}
	return nil
}

func (c *cold) Encode(v string) ([]byte, error)    { return []byte(v), fault(&c.encoded) }
func (c *cold) Decode(data []byte) (string, error) { return string(data), fault(&c.decoded) }

func TestACodecsOutageLosesNoPair(t *testing.T) {
	s, rows := streams(join.Inner, out), table(join.Inner, out)
	s.RightCodec, rows.Codec = new(cold), new(cold)
	for _, options := range [][]perkey.Option{inputs(s.Left(), s.Right()), inputs(rows.Stream(), rows.Table())} {
		kit := perkeytest.New(t, append(options, perkey.OnFailure(perkey.Skip()))...)
		left, right, results := open(kit)
		right.PipeAt(at(100), "k", "r")
		left.PipeAt(at(101), "k", "l")
		kit.Advance(time.Minute)
		require.Len(t, kit.Failures(), 2)
		require.Equal(t, []string{"l r @101"}, results.Values())
	}
}
