package codec

import "bytes"

// Codec converts between values and bytes. It must be safe for concurrent use, and its errors should not quote data.
type Codec[T any] interface {
	// Encode returns bytes that the caller may keep: they share no memory that can change. Nil means null, which
	// Kafka tells apart from empty.
	Encode(T) ([]byte, error)
	// Decode may keep its argument. It is never called with null: perkey leaves the zero value, and says so on the
	// record.
	Decode([]byte) (T, error)
}

// Sortable is a codec whose usual encoding does not sort as its values do. State maps keep their keys in byte order,
// so they use Sorted where a codec has it.
type Sortable[T any] interface {
	// Sorted returns an encoding whose byte order is the order of the values.
	Sorted() Codec[T]
}

// Bytes passes bytes through. A nil slice is null.
func Bytes() Codec[[]byte] { return bytesCodec{} }

type bytesCodec struct{}

func (bytesCodec) Encode(v []byte) ([]byte, error)    { return bytes.Clone(v), nil }
func (bytesCodec) Decode(data []byte) ([]byte, error) { return data, nil }

// String uses a string's bytes as they are, valid UTF-8 or not. The empty string is empty, not null.
func String() Codec[string] { return stringCodec{} }

type stringCodec struct{}

func (stringCodec) Encode(v string) ([]byte, error)    { return []byte(v), nil }
func (stringCodec) Decode(data []byte) (string, error) { return string(data), nil }

// Nullable maps a nil pointer to null, and any other through c. Use it to write tombstones.
func Nullable[T any](c Codec[T]) Codec[*T] { return nullable[T]{c} }

type nullable[T any] struct{ inner Codec[T] }

func (c nullable[T]) Encode(v *T) ([]byte, error) {
	if v == nil {
		return nil, nil
	}
	return c.inner.Encode(*v)
}

func (c nullable[T]) Decode(data []byte) (*T, error) {
	v, err := c.inner.Decode(data)
	if err != nil {
		return nil, err
	}
	return &v, nil
}
