package avro_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/codec/avro"
)

const schema = `{"type": "record", "name": "test", "fields": [{"name": "a", "type": "long"}, {"name": "b", "type": "string"}]}`

type pair struct {
	A int64  `avro:"a"`
	B string `avro:"b"`
}

func TestTheEncodingIsAvrosAndNothingShorterOrLongerDecodes(t *testing.T) {
	c, err := avro.New[pair](schema)
	require.NoError(t, err)
	data, err := c.Encode(pair{27, "foo"})
	require.NoError(t, err)
	require.Equal(t, []byte("\x36\x06foo"), data, "27 and the length 3 in zig-zag, then the string")
	decoded, err := c.Decode(data)
	require.NoError(t, err)
	require.Equal(t, pair{27, "foo"}, decoded)

	for n := range data {
		_, err = c.Decode(data[:n])
		require.ErrorContains(t, err, "ends too soon", "%d bytes", n)
	}
	_, err = c.Decode(append(data, 0))
	require.ErrorContains(t, err, "left over")
}

func TestADamagedLengthIsAnError(t *testing.T) {
	c, err := avro.New[[]int64](`{"type": "array", "items": "long"}`)
	require.NoError(t, err)
	_, err = c.Decode([]byte("\xfe\xff\xff\xff\xff\x01"))
	require.Error(t, err)
}

func TestErrorsNameTypesButQuoteNoData(t *testing.T) {
	_, err := avro.New[pair]("{")
	require.ErrorContains(t, err, "parsing an Avro schema")

	suits, err := avro.New[string](`{"type": "enum", "name": "suit", "symbols": ["hearts"]}`)
	require.NoError(t, err)
	_, err = suits.Encode("secret")
	require.Error(t, err)
	require.NotContains(t, err.Error(), "secret")

	wrong, err := avro.New[struct{ Other bool }](schema)
	require.NoError(t, err)
	_, err = wrong.Encode(struct{ Other bool }{})
	require.ErrorContains(t, err, `missing required field "a"`)
}
