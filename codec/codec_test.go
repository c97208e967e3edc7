package codec_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/codec"
)

func encode[T any](t *testing.T, c codec.Codec[T], v T) []byte {
	t.Helper()
	data, err := c.Encode(v)
	require.NoError(t, err)
	return data
}

// requireEncoding checks both directions, and that the encoding is not null.
func requireEncoding[T any](t *testing.T, c codec.Codec[T], v T, data string) {
	t.Helper()
	require.Equal(t, []byte(data), encode(t, c, v))
	decoded, err := c.Decode([]byte(data))
	require.NoError(t, err)
	require.Equal(t, v, decoded)
}

func TestNullStaysDistinctFromEmpty(t *testing.T) {
	require.Nil(t, encode(t, codec.Bytes(), nil))
	require.Nil(t, encode(t, codec.Nullable(codec.String()), nil))
	requireEncoding(t, codec.Bytes(), []byte{}, "")
	requireEncoding(t, codec.String(), "", "")
	requireEncoding(t, codec.Nullable(codec.String()), new(""), "")
}

func TestBytesAndStringsPassThroughUnchanged(t *testing.T) {
	const notUTF8 = "a\x00\xff"
	requireEncoding(t, codec.Bytes(), []byte(notUTF8), notUTF8)
	requireEncoding(t, codec.String(), notUTF8, notUTF8)
}

func TestEncodedBytesSurviveReuseOfTheBuffer(t *testing.T) {
	buffer := []byte("first")
	data := encode(t, codec.Bytes(), buffer)
	copy(buffer, "later")
	require.Equal(t, "first", string(data))
}

func TestIntegersAreBigEndianTwosComplement(t *testing.T) {
	requireEncoding(t, codec.Int32(), 0x01020304, "\x01\x02\x03\x04")
	requireEncoding(t, codec.Int32(), -2, "\xff\xff\xff\xfe")
	requireEncoding(t, codec.Int32(), math.MinInt32, "\x80\x00\x00\x00")
	requireEncoding(t, codec.Int64(), 0x0102030405060708, "\x01\x02\x03\x04\x05\x06\x07\x08")
	requireEncoding(t, codec.Int64(), -2, "\xff\xff\xff\xff\xff\xff\xff\xfe")
	requireEncoding(t, codec.Int64(), math.MinInt64, "\x80\x00\x00\x00\x00\x00\x00\x00")
}

func TestIntegersOfTheWrongLengthAreRefusedUnquoted(t *testing.T) {
	for _, data := range []string{"", "777", "77777", "777777777"} {
		_, err32 := codec.Int32().Decode([]byte(data))
		require.ErrorContains(t, err32, "takes 4 bytes")
		value, err64 := codec.Nullable(codec.Int64()).Decode([]byte(data))
		require.ErrorContains(t, err64, "takes 8 bytes")
		require.Nil(t, value)
		require.NotContains(t, err32.Error()+err64.Error(), "777")
	}
}

func sorted[T any](t *testing.T, c codec.Codec[T]) codec.Codec[T] {
	t.Helper()
	sortable, ok := c.(codec.Sortable[T])
	require.True(t, ok)
	return sortable.Sorted()
}

func requireAscending[T any](t *testing.T, c codec.Codec[T], values ...T) {
	t.Helper()
	var previous []byte
	for _, v := range values {
		data := encode(t, c, v)
		require.Negative(t, bytes.Compare(previous, data), "at %v", v)
		requireEncoding(t, c, v, string(data))
		previous = data
	}
}

func TestSortedIntegersSortAsTheirValuesDo(t *testing.T) {
	requireAscending(t, sorted(t, codec.Int32()), math.MinInt32, -256, -255, -1, 0, 1, 255, 256, math.MaxInt32)
	requireAscending(t, sorted(t, codec.Int64()), math.MinInt64, -1<<32, -1, 0, 1, 1<<31, 1<<32, math.MaxInt64)
}

// State maps store these bytes, so they can never change.
func TestSortedIntegersKeepTheirEncoding(t *testing.T) {
	requireEncoding(t, sorted(t, codec.Int32()), -2, "\x7f\xff\xff\xfe")
	requireEncoding(t, sorted(t, codec.Int64()), 1, "\x80\x00\x00\x00\x00\x00\x00\x01")
}
