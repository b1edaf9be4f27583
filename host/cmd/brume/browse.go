package main

import (
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/opcua"
)

func (c *cli) browseCommand() *cobra.Command {
	var access opcua.Access
	var options app.Options
	var node string
	cmd := &cobra.Command{
		Use:   "browse URL",
		Short: "List an OPC UA server's variables as tags",
		Long: `List an OPC UA server's variables, with their values, as tags to paste into an
opcua input. The flags are that input's options, and the password is taken from
$BRUME_PASSWORD. With no flags, it does without security if the server allows.`,
		Example: "  brume browse opc.tcp://oven:4840",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			a := c.newApp(options)
			defer a.Close()
			access.URL, access.Log = args[0], c.log
			access.StateDir = func() (string, error) { return a.StateRoot("") }
			if access.Username != "" {
				access.Password = os.Getenv("BRUME_PASSWORD")
			}
			err := opcua.Browse(cmd.Context(), access, node, c.stdout)
			wrong, ok := errors.AsType[*connector.OptionError](err)
			if !ok {
				return err
			}
			option, _, _ := strings.Cut(wrong.Option, ".")
			if option == "url" {
				return usageError("the URL %w", wrong.Err)
			}
			return usageError("--%s: %w", strings.ReplaceAll(option, "_", "-"), wrong.Err)
		},
	}
	f := cmd.Flags()
	f.StringVar(&node, "node", "", "list only what is below the node with this `id`")
	f.StringVar(&access.Security, "security", "", "protect messages in this `mode`: encrypt, sign or none")
	f.StringSliceVar(&access.Trust, "trust", nil, "trust the server's certificate if it has this SHA-256 `fingerprint`")
	f.StringVar(&access.TrustFile, "trust-file", "", "trust the server's certificate if it is in this `file`")
	f.StringVar(&access.Username, "username", "", "log in with this `name`")
	f.BoolVar(&access.AllowPlainPassword, "allow-plain-password", false,
		"send the password even if others could read it")
	f.StringVar(&access.UserCertFile, "user-cert-file", "", "log in with the certificate in this `file`")
	f.StringVar(&access.UserKeyFile, "user-key-file", "", "take that certificate's key from this `file`")
	f.StringVar(&access.CertFile, "cert-file", "", "show the server the certificate in this `file`, not Brume's own")
	f.StringVar(&access.KeyFile, "key-file", "", "take that certificate's key from this `file`")
	f.StringVar(&options.StateDir, "state", "", "find or make Brume's own certificate in this `folder`")
	f.DurationVar(&access.Timeout, "timeout", 10*time.Second, "wait this `duration` for each answer")
	return cmd
}
