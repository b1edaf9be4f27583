package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pack"
)

func (c *cli) packCommand() *cobra.Command {
	var out, hostFile string
	var opts app.Options
	cmd := &cobra.Command{
		Use:   "pack PIPELINE",
		Short: "Make one executable of Brume, a pipeline and its modules",
		Args:  arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			if out == "" {
				return usageError("-o is missing; name the executable to make, as in -o gateway")
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			hostFile = cmp.Or(hostFile, self)
			host, err := pack.ReadHost(hostFile)
			if err != nil {
				return usageError("can't pack onto %s: %w", hostFile, err)
			}
			if err := checkReplaceable(out, self); err != nil {
				return err
			}
			a := c.newApp(opts)
			defer a.Close()
			packed, err := a.Pack(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			c.warnOfOldModules(args[0])
			if err := packed.Write(out, host); err != nil {
				return fmt.Errorf("can't write %s: %w", out, err)
			}
			fmt.Fprintf(c.console, "%s: packed %s for Linux on %s\n", out, packed.Name, host.Arch)
			return nil
		},
	}
	cmd.Flags().StringVarP(&out, "output", "o", "", "write the executable to this `file`")
	cmd.Flags().StringVar(&hostFile, "host", "",
		"pack onto this Brume `binary`, such as one for ARM (default: this one)")
	loadFlags(cmd, &opts.Build, &opts.PluginDirs)
	return cmd
}

// checkReplaceable keeps a typing mistake from overwriting a pipeline, a module or Brume itself.
func checkReplaceable(out, self string) error {
	old, err := os.Stat(out)
	if err != nil {
		return nil //nolint:nilerr // Writing will say what is wrong, if anything is.
	}
	own, err := os.Stat(self)
	if err != nil {
		return err
	}
	if !old.Mode().IsRegular() || os.SameFile(old, own) || old.Size() > 0 && !isExecutable(out) {
		return usageError("%s exists, and is not a packed file to replace; give -o another name", out)
	}
	return nil
}

func isExecutable(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start := make([]byte, 16)
	n, _ := f.Read(start)
	return pack.IsExecutable(start[:n])
}

// packedCommands are those that a packed file keeps.
var packedCommands = []string{"run", "check", "ctl", "graph", "state", "version"}

// bindToPacked turns the commands into those of a packed file: it is their PIPELINE, and run is the default.
func (c *cli) bindToPacked(root *cobra.Command) error {
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("can't find the packed file to read its pipeline; is /proc mounted? %w", err)
	}
	root.Use = strings.ReplaceAll(filepath.Base(self), " ", "_")
	root.Short = "Run the pipeline that is packed into this file"
	_, general, _ := strings.Cut(root.Long, "\n")
	root.Long = "This file is Brume with a pipeline packed into it. With no command, it runs the pipeline.\n" + general
	root.CompletionOptions.DisableDefaultCmd = true
	for _, cmd := range slices.Clone(root.Commands()) {
		if !slices.Contains(packedCommands, cmd.Name()) {
			root.RemoveCommand(cmd)
			continue
		}
		bindPipeline(cmd, self)
		switch cmd.Name() {
		case "run":
			root.Args, root.PreRunE, root.RunE = cmd.Args, cmd.PreRunE, cmd.RunE
			root.Flags().AddFlagSet(cmd.Flags())
		case "version":
			cmd.PreRunE = func(*cobra.Command, []string) error { return c.describePacked(self) }
		}
	}
	return nil
}

// bindPipeline fills in the PIPELINE argument of a command and of those below it.
func bindPipeline(cmd *cobra.Command, self string) {
	for _, below := range cmd.Commands() {
		bindPipeline(below, self)
	}
	words := strings.Fields(cmd.Use)
	at := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "PIPELINE") })
	if at < 0 {
		return
	}
	cmd.Use = strings.Join(slices.Delete(words, at, at+1), " ")
	useless := slices.DeleteFunc([]string{"build", "plugins"}, func(name string) bool {
		return cmd.Flags().MarkHidden(name) != nil
	})
	for _, name := range []string{"trust", "poll", "trial"} {
		_ = cmd.Flags().MarkHidden(name) // Only run has them.
	}
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if i := slices.IndexFunc(useless, cmd.Flags().Changed); i >= 0 {
			return usageError("--%s has no use here, as the modules are packed; give it to `brume pack`", useless[i])
		}
		return run(cmd, slices.Insert(args, at-1, self))
	}
}

// describePacked lists what a packed file holds, with the digests that tell one build from another.
func (c *cli) describePacked(self string) error {
	packed, err := pack.Open(self)
	if err != nil {
		return usageError("%s: %w", self, err)
	}
	fmt.Fprintf(c.stdout, "%x  %s\n", sha256.Sum256(packed.Text), packed.Name)
	for _, option := range slices.Sorted(maps.Keys(packed.Files)) {
		fmt.Fprintf(c.stdout, "%x  %s\n", sha256.Sum256(packed.Files[option]), option)
	}
	return nil
}
