package cli

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/cmd/perkey/internal/clientconfig"
)

func TestALeftOverVariableDoesNotGetTheCredentialsOfAFilesRegistry(t *testing.T) {
	t.Parallel()
	const own, other = "http://127.0.0.1:1", "http://127.0.0.1:2"
	choose := func(variable, flag string) error {
		p := new(program)
		p.Getenv = func(name string) string { return map[string]string{"PERKEY_SCHEMA_REGISTRY": variable}[name] }
		c := &p.connection
		c.declare(new(cobra.Command))
		c.registry, c.file = variable, &clientconfig.Config{Registry: clientconfig.Registry{URLs: own, User: "a", Password: "b"}}
		if flag != "" {
			require.NoError(t, c.flags.Set("schema-registry", flag))
		}
		_, err := p.decoder(t.Context(), nil) // It makes no request.
		return err
	}
	require.ErrorContains(t, choose(other, ""), "choose with --schema-registry")
	require.NoError(t, choose(other, other))
	require.NoError(t, choose(own, ""))
	require.NoError(t, choose("", ""))
}

func TestAProfilesRegistryGetsOnlyTheCredentialsOfTheProfilesOwnFile(t *testing.T) {
	t.Parallel()
	const ofFile, ofProfile = "http://127.0.0.1:1", "http://127.0.0.1:2"
	choose := func(profilesFile string) error {
		p := new(program)
		p.Getenv = func(string) string { return "" }
		c := &p.connection
		c.declare(new(cobra.Command))
		c.registry, c.commandConfig = ofProfile, "given.properties"
		c.saved = map[string]string{"schema-registry": ofProfile, "command-config": profilesFile}
		c.file = &clientconfig.Config{Registry: clientconfig.Registry{URLs: ofFile, Token: "secret"}}
		_, err := p.decoder(t.Context(), nil) // It makes no request.
		return err
	}
	require.ErrorContains(t, choose(""), "choose with --schema-registry")
	require.ErrorContains(t, choose("other.properties"), "choose with --schema-registry")
	require.NoError(t, choose("given.properties"))
}
