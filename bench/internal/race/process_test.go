package race

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

type discard struct{ io.Writer }

func (discard) Close() error { return nil }

// No later record shows the loss of a key's last one, and no count does if other records make up for it.
func TestAGapInThePrefixFailsTheTrial(t *testing.T) {
	answers := strings.NewReader(strings.Repeat(`{"handled":100,"prefix":7}`, 100))
	p := &process{questions: discard{io.Discard}, answers: json.NewDecoder(answers), patience: 50 * time.Millisecond}
	require.ErrorContains(t, p.awaitPrefix(8), "record 7 is still not handled")
}
