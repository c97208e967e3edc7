package kafkago

import "encoding/binary"

// cursor reads Kafka's wire types. Once it has run out of bytes it is broken, and returns zero values.
type cursor struct {
	rest   []byte
	broken bool
}

// take returns the next n bytes without copying, and nil for a negative n, which is how Kafka writes null.
func (c *cursor) take(n int64) []byte {
	if n > int64(len(c.rest)) {
		c.rest, c.broken = nil, true
	}
	if n < 0 || c.broken {
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) bigEndian(size int64) (n uint64) {
	for _, b := range c.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (c *cursor) int16() int16 { return int16(c.bigEndian(2)) }
func (c *cursor) int32() int32 { return int32(c.bigEndian(4)) }
func (c *cursor) int64() int64 { return int64(c.bigEndian(8)) }

func (c *cursor) uvarint() uint64 {
	n, size := binary.Uvarint(c.rest)
	if size <= 0 {
		c.rest, c.broken = nil, true
		return 0
	}
	c.rest = c.rest[size:]
	return n
}

func (c *cursor) varint() int64 {
	n := c.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

func (c *cursor) varBytes() []byte { return c.take(c.varint()) }

func (c *cursor) compactLength() int64 { return int64(c.uvarint()) - 1 }

func (c *cursor) compactString() string { return string(c.take(c.compactLength())) }

func (c *cursor) skipTags() {
	for n := c.uvarint(); n > 0 && !c.broken; n-- {
		c.uvarint()
		c.take(int64(c.uvarint()))
	}
}

func appendVarBytes(out, b []byte) []byte {
	if b == nil {
		return binary.AppendVarint(out, -1)
	}
	return append(binary.AppendVarint(out, int64(len(b))), b...)
}

func appendCompactLength(out []byte, n int) []byte { return binary.AppendUvarint(out, uint64(n)+1) }

func appendCompactString(out []byte, s string) []byte {
	return append(appendCompactLength(out, len(s)), s...)
}
