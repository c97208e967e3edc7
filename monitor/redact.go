package monitor

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/perkey/perkey/internal/statusdoc"
)

const (
	maxKeyBytes   = 128
	maxErrorBytes = 1024
)

// redactor is the one way by which a key or an error gets into an answer. A nil one only makes them fit to show.
type redactor struct{ secret []byte }

// newRedactor takes a secret, since a plain hash of a key such as an account number is easily reversed.
func newRedactor() *redactor { return &redactor{[]byte(rand.Text())} }

func (r *redactor) key(key string) statusdoc.Key {
	switch {
	case r != nil:
		mac := hmac.New(sha256.New, r.secret)
		mac.Write([]byte(key))
		return statusdoc.Key{Form: statusdoc.Redacted, Text: "key-" + hex.EncodeToString(mac.Sum(nil)[:4])}
	case utf8.ValidString(key) && !strings.ContainsFunc(key, unprintable):
		return statusdoc.Key{Form: statusdoc.Text, Text: shorten(key, maxKeyBytes), Cut: len(key) > maxKeyBytes}
	default:
		shown := key[:min(len(key), maxKeyBytes/2)]
		return statusdoc.Key{Form: statusdoc.Hex, Text: hex.EncodeToString([]byte(shown)), Cut: len(shown) < len(key)}
	}
}

// error returns one line, with nothing in it that a terminal would obey.
func (r *redactor) error(err error) string {
	switch {
	case err == nil:
		return ""
	case r != nil:
		return "(redacted)"
	}
	text := err.Error()
	if len(text) > maxErrorBytes {
		text = shorten(text, maxErrorBytes) + "…"
	}
	return strings.Map(func(c rune) rune {
		if unprintable(c) {
			return ' '
		}
		return c
	}, text)
}

func unprintable(c rune) bool { return !unicode.IsPrint(c) }

func shorten(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}
