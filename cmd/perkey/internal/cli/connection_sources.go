package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/perkey/perkey/cmd/perkey/internal/clientconfig"
	"github.com/perkey/perkey/cmd/perkey/internal/decoding"
)

func variableOf(flag string) string {
	return "PERKEY_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// settle gives each flag that the command line left alone its value from the environment or the profile, and reads the
// properties file. It does that once.
//
// Where two of those name different clusters it refuses to choose. Either may be left over from other work, and the
// command would then act on the wrong cluster, or send it the other's password.
func (p *program) settle() error {
	c := &p.connection
	if c.file != nil {
		return nil
	}
	var errs []error
	c.flags.VisitAll(func(f *pflag.Flag) {
		if value := p.Getenv(variableOf(f.Name)); value != "" && !f.Changed && f.Value.Set(value) != nil {
			errs = append(errs, fmt.Errorf("%s is %q, which is not a %s", variableOf(f.Name), value, f.Value.Type()))
		}
	})
	if err := errors.Join(errs...); err != nil {
		return err
	}
	var err error
	c.saved, err = p.applyProfile()
	if err != nil {
		return err
	}
	file := new(clientconfig.Config)
	if c.commandConfig != "" {
		if file, err = clientconfig.Read(c.commandConfig); err != nil {
			return fmt.Errorf("--command-config: %w", err)
		}
	}
	for _, warning := range file.Warnings {
		p.progress.say("Warning: %s: %s.", c.commandConfig, warning)
	}
	if err := p.settleBrokers(file); err != nil {
		return err
	}
	c.file = file
	return nil
}

// overridesFile reports whether a flag was chosen over the properties file: on the command line, or by a profile that names
// that file too.
func (c *connection) overridesFile(flag string) bool {
	return c.flags.Changed(flag) || c.saved[flag] != "" && c.saved["command-config"] == c.commandConfig
}

func (p *program) settleBrokers(file *clientconfig.Config) error {
	c := &p.connection
	given := p.Getenv(variableOf("brokers"))+c.saved["brokers"] != "" || c.brokers != c.flags.Lookup("brokers").DefValue
	switch {
	case c.overridesFile("brokers"):
	case len(file.Brokers) == 0 && !given && (file.SASL != nil || file.TLS != nil):
		// The credentials are not for whatever listens at the default address.
		return fmt.Errorf("%s has no bootstrap.servers; add that, or give --brokers", c.commandConfig)
	case len(file.Brokers) == 0:
	case given && !slices.Equal(brokerList(c.brokers), file.Brokers):
		return fmt.Errorf("%s has other brokers than PERKEY_BROKERS, the profile or the app's settings; choose with --brokers",
			c.commandConfig)
	default:
		c.brokers = strings.Join(file.Brokers, ",")
	}
	return nil
}

func brokerList(brokers string) []string {
	return strings.Fields(strings.ReplaceAll(brokers, ",", " "))
}

// applyProfile returns the settings of the chosen profile, if there is one.
func (p *program) applyProfile() (map[string]string, error) {
	c := &p.connection
	if c.profile == "" {
		return nil, nil
	}
	profile, err := p.readProfile(c.profile)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(profile)) {
		f := c.flags.Lookup(name)
		if f == nil || name == "profile" {
			return nil, fmt.Errorf("the profile %q has %q, which is not a connection flag", c.profile, name)
		}
		before := f.Value.String()
		switch {
		case f.Changed:
		case f.Value.Set(profile[name]) != nil:
			return nil, fmt.Errorf("the profile %q has a %s that is not a %s", c.profile, name, f.Value.Type())
		case p.Getenv(variableOf(name)) != "" && f.Value.String() != before && name != "connect-timeout":
			return nil, fmt.Errorf("%s and the profile %q disagree; unset the variable, or choose with --%s", variableOf(name), c.profile, name)
		}
	}
	return profile, nil
}

// decoder returns what decodes Avro and protobuf, with the connection's schema registry and the files of a schemaFlag.
func (p *program) decoder(ctx context.Context, schemaFiles []string) (*decoding.Decoder, error) {
	if err := p.settle(); err != nil {
		return nil, usage("%w", err)
	}
	c := &p.connection
	registry := c.file.Registry
	// As with the brokers, a variable or a profile may be for another cluster than the file is.
	differs := c.registry != "" && registry.URLs != "" && registry.URLs != c.registry
	if differs && registry.User+registry.Token != "" && !c.overridesFile("schema-registry") {
		return nil, usage("%s has credentials for another registry than PERKEY_SCHEMA_REGISTRY or the profile names; "+
			"choose with --schema-registry", c.commandConfig)
	}
	registry.URLs = cmp.Or(c.registry, registry.URLs)
	if registry.URLs != "" && c.file.RegistryErr != nil {
		return nil, usage("--command-config: %s: %w", c.commandConfig, c.file.RegistryErr)
	}
	client, err := registry.Client()
	if err != nil {
		return nil, usage("%w", err)
	}
	decoder := decoding.New(client)
	for _, file := range schemaFiles {
		if err := decoder.AddFile(ctx, file); err != nil {
			return nil, usage("--schema: %w", err)
		}
	}
	return decoder, nil
}

func schemaFlag(flags *pflag.FlagSet) *[]string {
	return flags.StringArray("schema", nil, "an .avsc or .proto `file`, to decode state that is in no registry; may be repeated")
}
