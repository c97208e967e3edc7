package handshake

import (
	"crypto/tls"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAlertsThatRetryingCannotMendAreRefusals(t *testing.T) {
	for alert, refused := range map[tls.AlertError]bool{
		40: true, 42: true, 45: true, 48: true, 49: true, 70: true, 116: true, 20: false, 50: false, 80: false,
	} {
		client, server := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, server) }()
		go func() { _, _ = server.Write([]byte{21, 3, 3, 0, 2, 2, byte(alert)}) }()
		err := tls.Client(client, &tls.Config{ServerName: "broker.invalid"}).Handshake()
		require.ErrorContains(t, err, alert.Error())
		require.Equal(t, refused, Refused(err), alert.Error())
		require.NoError(t, client.Close())
	}
	require.False(t, Refused(io.EOF))
}
