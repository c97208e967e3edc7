package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/cluster"
)

// doc:start secure
func secureMember(dir, advertise string) (perkey.Option, error) {
	certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	if err != nil {
		return perkey.Option{}, err
	}
	roots := x509.NewCertPool()
	if ca, err := os.ReadFile(filepath.Join(dir, "ca.crt")); err != nil || !roots.AppendCertsFromPEM(ca) {
		return perkey.Option{}, errors.Join(errors.New("ca.crt holds no certificate"), err)
	}
	return cluster.Member(cluster.Config{
		Listen: ":7400", Advertise: advertise,
		TLS: &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: roots},
	}), nil
}

// doc:end
