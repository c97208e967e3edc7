package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/codec"
)

func TestEveryMemberRendersPages(t *testing.T) {
	hosts := run(io.Discard, 3, 60)
	require.Len(t, hosts, 3)
	for _, host := range hosts {
		require.Positive(t, host.Done)
	}
}

func TestTheSecureConfigurationIsAccepted(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	certificate, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	dir, block := t.TempDir(), &pem.Block{Type: "CERTIFICATE", Bytes: certificate}
	for name, block := range map[string]*pem.Block{"tls.crt": block, "ca.crt": block, "tls.key": {Type: "PRIVATE KEY", Bytes: key}} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
	member, err := secureMember(dir, "renderer-0.renderer:7400")
	require.NoError(t, err)
	_, err = perkey.New("renderer", perkey.Brokers("localhost:9092"), member,
		perkey.Input("pages", codec.String(), codec.String(), renderer()))
	require.NoError(t, err)
}
