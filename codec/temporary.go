package codec

import "errors"

// Temporary marks a codec's error as one that the data is not to blame for, such as a schema registry that is down.
// perkey then tries again, where any other error of a codec fails its record for good. It returns nil for nil.
func Temporary(err error) error {
	if err == nil {
		return nil
	}
	return temporary{err}
}

// IsTemporary reports whether err, or an error that it wraps, was marked with [Temporary].
func IsTemporary(err error) bool {
	_, is := errors.AsType[temporary](err)
	return is
}

type temporary struct{ error }

func (t temporary) Unwrap() error { return t.error }
