package process

import "github.com/perkey/perkey/codec"

// CodecFailure returns a codec's error as a permanent one, unless the codec said that it is temporary.
func CodecFailure(err error) error {
	if codec.IsTemporary(err) {
		return err
	}
	return Permanent(err)
}

// CodecFailed is CodecFailure for an error that goes to the processor. A temporary one also dooms the attempt: a
// processor that steps over bad data must not step over an outage.
func (c Context) CodecFailed(err error) error {
	if codec.IsTemporary(err) {
		c.Fail(err)
	}
	return CodecFailure(err)
}
