package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"

	"github.com/BurntSushi/toml"
	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/tool/reference"
)

func (c *cli) inspectCommand() *cobra.Command {
	var opts app.Options
	var params, from []string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "inspect MODULE",
		Short:   "Show the fields, params, ports and state of a module, a script or a standard actor",
		Example: "  brume inspect overheat.wasm\n  brume inspect detect --param 'fields=[\"valve\"]'",
		Args:    arguments,
		RunE: func(_ *cobra.Command, args []string) error {
			values, err := parseParams(params)
			if err != nil {
				return err
			}
			a := c.newApp(opts)
			defer a.Close()
			found, err := a.Inspect(args[0], abi.Config{Params: values, Sources: from, Log: c.log})
			if err != nil {
				return usageError("%w", err)
			}
			text := inspectionText(found)
			if asJSON {
				if text, err = inspectionJSON(found); err != nil {
					return err
				}
			}
			if _, err := io.WriteString(c.stdout, text); err != nil || len(params) == 0 || len(found.Problems) == 0 {
				return err
			}
			return usageError("%s refuses these params", args[0])
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringArrayVar(&params, "param", nil,
		"start the actor with this `name=value`, in TOML or as plain text; its fields may depend on it")
	cmd.Flags().StringSliceVar(&from, "from", nil, "start the actor as if it read these `nodes`")
	pluginsFlag(cmd, &opts.PluginDirs)
	return cmd
}

func parseParams(params []string) (map[string]any, error) {
	values := map[string]any{}
	for _, param := range params {
		name, text, ok := strings.Cut(param, "=")
		if name, text = strings.TrimSpace(name), strings.TrimSpace(text); !ok || name == "" {
			return nil, usageError("--param %q is not name=value", param)
		}
		var parsed struct{ Value any }
		if _, err := toml.Decode("value = "+text, &parsed); err == nil {
			values[name] = parsed.Value
		} else if strings.IndexAny(text, `[{"'`) == 0 {
			return nil, usageError(`--param %s is not valid TOML; `+
				`keep the shell from removing its quotes, as in --param 'fields=["a", "b"]'`, name)
		} else {
			values[name] = text
		}
	}
	return values, nil
}

func inspectionText(found *app.Inspection) string {
	var text strings.Builder
	row := func(label string, values ...string) {
		if joined := strings.Join(values, ", "); joined != "" {
			fmt.Fprintf(&text, "%-14s%s\n", label, console.Plain(joined))
		}
	}
	row("name", found.Name)
	row("summary", found.Summary)
	if found.Module == "" {
		row("module", "linked into Brume")
	} else {
		row("module", found.Module, console.Count(int64(found.Size))+" bytes")
	}
	row("sha256", found.SHA256)
	row("ABI", fmt.Sprint(found.ABI))
	row("fields", found.Fields...)
	if found.Payload {
		row("also reads", "the payload")
	}
	if found.Metadata {
		row("also reads", "the metadata")
	}
	row("ports", append(found.Ports[:len(found.Ports):len(found.Ports)], "errors")...)
	row("state", found.Values...)
	row("collections", found.Collections...)
	version := fmt.Sprint(found.StateVersion)
	if len(found.UpgradesFrom) > 0 {
		version += fmt.Sprint(", upgrades from ", found.UpgradesFrom)
	}
	row("state version", version)
	if found.Stateless || found.Merges {
		row("a busy key", "is spread over instances")
	}
	row("counters", found.Counters...)
	if len(found.Params) > 0 {
		text.WriteString("params\n" + optionsText(reference.Params(found.Description)))
	}
	if len(found.Problems) > 0 {
		text.WriteString(
			"\nIt would not start like this, so its fields and state may be incomplete. Give it --param name=value:\n")
	}
	for _, p := range found.Problems {
		text.WriteString("  " + console.Plain(cmp.Or(p.Param, "params")+": "+p.Message) + "\n")
	}
	return text.String()
}

// inspectionJSON is all ASCII, since JSON itself lets some control characters through.
func inspectionJSON(found *app.Inspection) (string, error) {
	d := found.Description
	for _, list := range []*[]string{&d.Fields, &d.Values, &d.Collections, &d.Ports, &d.Counters} {
		*list = append([]string{}, *list...) // An empty list is [], whichever SDK left it out.
	}
	d.UpgradesFrom = append([]uint32{}, d.UpgradesFrom...)
	d.Params, d.Problems = append([]abi.Param{}, d.Params...), append([]abi.Problem{}, d.Problems...)
	indented, err := json.MarshalIndent(found, "", "  ")
	var text strings.Builder
	for _, unit := range utf16.Encode([]rune(string(indented))) {
		if unit < 0x7f {
			text.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String() + "\n", err
}
