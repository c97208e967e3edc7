package cli

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAHostWithNoTokenRefusesActionsButLooksKeysUp(t *testing.T) {
	t.Parallel()
	var d hostDashboard
	d.handler.Store(new(http.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))))
	for path, code := range map[string]int{
		"/lookup": http.StatusOK, "/stuck": http.StatusOK, "/pause": http.StatusForbidden, "/actions/give-up": http.StatusForbidden,
	} {
		answer := httptest.NewRecorder()
		d.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, nil))
		require.Equal(t, code, answer.Code, path)
	}
}

func TestATokenInAVariableMayBeginWithAByteOrderMark(t *testing.T) {
	t.Parallel()
	h := &host{program: new(program)}
	h.Getenv = func(string) string { return "\ufeff0123456789abcdef\r" }
	token, err := h.readToken()
	require.NoError(t, err)
	require.Equal(t, "0123456789abcdef", token)
}
