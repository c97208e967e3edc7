package codec_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perkey/perkey/codec"
)

func TestProtoIsThePlainWireFormat(t *testing.T) {
	c := codec.Proto[wrapperspb.StringValue]()
	require.Equal(t, "\x0a\x02hi", string(encode(t, c, wrapperspb.String("hi"))))
	decoded, err := c.Decode([]byte("\x0a\x02hi"))
	require.NoError(t, err)
	require.Equal(t, "hi", decoded.GetValue())
}

func TestProtoTellsANilMessageFromAnEmptyOne(t *testing.T) {
	c := codec.Proto[wrapperspb.StringValue]()
	require.Nil(t, encode(t, c, nil))
	require.Equal(t, []byte{}, encode(t, c, &wrapperspb.StringValue{}))
	decoded, err := c.Decode([]byte{})
	require.NoError(t, err)
	require.NotNil(t, decoded)
}

func TestProtoEncodesEqualMapsAlike(t *testing.T) {
	c := codec.Proto[structpb.Struct]()
	message, err := structpb.NewStruct(map[string]any{"a": 1, "b": 2, "c": 3, "d": 4})
	require.NoError(t, err)
	first := encode(t, c, message)
	for range 50 {
		require.Equal(t, first, encode(t, c, message))
	}
}

func TestProtoErrorsNameTheMessageButNotTheData(t *testing.T) {
	c := codec.Proto[wrapperspb.StringValue]()
	_, notUTF8 := c.Encode(wrapperspb.String("4242\xff"))
	_, readNotUTF8 := c.Decode([]byte("\x0a\x054242\xff"))
	_, cutShort := c.Decode([]byte("\x0a\x094242"))
	for _, err := range []error{notUTF8, readNotUTF8, cutShort} {
		require.ErrorContains(t, err, "google.protobuf.StringValue")
		require.NotContains(t, err.Error(), "4242")
	}
}
