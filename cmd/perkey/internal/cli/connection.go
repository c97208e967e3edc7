package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perkey/perkey/cmd/perkey/internal/clientconfig"
	"github.com/perkey/perkey/internal/admin"
	"github.com/perkey/perkey/internal/kafka"
)

// connection holds the flags that say how to reach Kafka.
type connection struct {
	flags                            *pflag.FlagSet
	brokers                          string
	timeout                          time.Duration
	tls                              bool
	ca, cert, key, serverName        string
	mechanism, user, passwordFile    string
	commandConfig, profile, registry string
	// file is what commandConfig says. It is nil until the flags are settled.
	file *clientconfig.Config
	// saved holds the profile's settings, if there is one.
	saved map[string]string
}

func (c *connection) declare(root *cobra.Command) {
	f := pflag.NewFlagSet("connection", pflag.ContinueOnError)
	f.StringVarP(&c.brokers, "brokers", "b", fmt.Sprintf("127.0.0.1:%d", devPort), "host:port of some brokers, with commas")
	f.StringVar(&c.profile, "profile", "", "the `name` of connection flags that were saved with perkey profiles set")
	f.StringVar(&c.commandConfig, "command-config", "", "a Java or librdkafka client's properties `file`")
	f.StringVar(&c.registry, "schema-registry", "", "the `URL` of a schema registry, to show Avro and protobuf as JSON")
	f.DurationVar(&c.timeout, "connect-timeout", 10*time.Second, "how long to wait for a first answer")
	f.BoolVar(&c.tls, "tls", false, "use TLS, which the other --tls flags imply")
	f.StringVar(&c.ca, "tls-ca", "", "PEM `file` of the authorities to trust, in place of the system's")
	f.StringVar(&c.cert, "tls-cert", "", "PEM `file` of a client certificate")
	f.StringVar(&c.key, "tls-key", "", "PEM `file` of its key, if that is separate")
	f.StringVar(&c.serverName, "tls-server-name", "", "the `name` that the brokers' certificates have")
	f.StringVar(&c.mechanism, "sasl-mechanism", "", "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER")
	f.StringVar(&c.user, "sasl-user", "", "the SASL user")
	// There is no flag for the password itself, which other users of the machine could read.
	f.StringVar(&c.passwordFile, "sasl-password-file", "", "`file` with the password or token; or set PERKEY_SASL_PASSWORD")
	c.flags = f
	root.PersistentFlags().AddFlagSet(f)
	choices(root, "sasl-mechanism", kafka.Plain, kafka.ScramSHA256, kafka.ScramSHA512, kafka.OAuthBearer)
}

// config returns the Kafka configuration, once the flags are settled. They go before the properties file.
func (c *connection) config(getenv func(string) string) (config kafka.Config, err error) {
	config.Brokers = brokerList(c.brokers)
	if len(config.Brokers) == 0 || strings.Contains(c.brokers, "://") {
		return config, errors.New("--brokers takes host:port, or several with commas")
	}
	if c.timeout <= 0 {
		return config, errors.New("--connect-timeout must be positive")
	}
	config.TLS, err = c.tlsConfig()
	if err != nil {
		return config, err
	}
	config.SASL, err = c.sasl(getenv("PERKEY_SASL_PASSWORD"))
	return config, err
}

func (c *connection) tlsConfig() (*tls.Config, error) {
	if !c.tls && c.ca+c.cert+c.key+c.serverName == "" {
		return c.file.TLS, nil
	}
	// The file's own is changed, and not a copy, since its check of the chain reads the authorities from it.
	config := cmp.Or(c.file.TLS, new(tls.Config))
	config.ServerName = c.serverName
	if c.serverName != "" {
		config.InsecureSkipVerify, config.VerifyConnection = false, nil
	}
	if c.ca != "" {
		pem, err := os.ReadFile(c.ca)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		// To name authorities is to ask that they be checked, whatever the file says.
		config.RootCAs, config.InsecureSkipVerify = x509.NewCertPool(), config.VerifyConnection != nil
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", c.ca)
		}
	}
	if c.cert+c.key != "" {
		certificate, err := tls.LoadX509KeyPair(cmp.Or(c.cert, c.key), cmp.Or(c.key, c.cert))
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

func (c *connection) sasl(password string) (*kafka.SASL, error) {
	if c.passwordFile != "" {
		var err error
		if password, err = readSecret(c.passwordFile); err != nil {
			return nil, fmt.Errorf("--sasl-password-file: %w", err)
		}
	}
	file := cmp.Or(c.file.SASL, new(kafka.SASL))
	password = cmp.Or(password, file.Password)
	s := &kafka.SASL{Mechanism: cmp.Or(strings.ToUpper(c.mechanism), file.Mechanism), User: cmp.Or(c.user, file.User), Password: password}
	switch s.Mechanism {
	case "":
		if c.file.SASL != nil {
			return nil, fmt.Errorf("%s has SASL but no sasl.mechanism; add it, or give a --sasl-mechanism", c.commandConfig)
		}
		if s.User+password == "" {
			return nil, nil
		}
		return nil, errors.New("SASL credentials need a --sasl-mechanism")
	case kafka.Plain, kafka.ScramSHA256, kafka.ScramSHA512:
		if s.User == "" {
			return nil, fmt.Errorf("SASL %s needs a --sasl-user", s.Mechanism)
		}
	case kafka.OAuthBearer:
		s.Token = func(context.Context) (string, error) { return password, nil }
	default:
		return nil, fmt.Errorf("there is no --sasl-mechanism %q; choose %s, %s, %s or %s",
			c.mechanism, kafka.Plain, kafka.ScramSHA256, kafka.ScramSHA512, kafka.OAuthBearer)
	}
	if password == "" {
		return nil, fmt.Errorf("SASL %s needs PERKEY_SASL_PASSWORD or a --sasl-password-file", s.Mechanism)
	}
	return s, nil
}

// readSecret returns a file's password or token, without the byte order mark and the line end that an editor may add.
func readSecret(file string) (string, error) {
	content, err := os.ReadFile(file)
	return strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\r\n"), err
}

// connected returns an action that connects to the cluster named by the flags, and then calls do.
func (p *program) connected(do func(context.Context, *admin.Cluster, []string) error) action {
	return func(ctx context.Context, args []string) error {
		if err := p.settle(); err != nil {
			return usage("%w", err)
		}
		config, err := p.connection.config(p.Getenv)
		if err != nil {
			return usage("%w", err)
		}
		cluster, err := admin.Connect(ctx, config, p.connection.timeout)
		if err != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("%w; check --brokers and the TLS and SASL flags, or start `perkey dev`", err))
		}
		defer cluster.Close()
		cluster.Notify = p.progress.show
		return do(ctx, cluster, args)
	}
}
