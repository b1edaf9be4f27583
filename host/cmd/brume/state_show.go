package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/state/store"
)

func (s *stateCLI) showCommand(name string) *cobra.Command {
	var asJSON bool
	cmd := s.verb(name+" PIPELINE [NODE] [KEY]", "Show what each node has stored, a node's keys, or a key's state",
		func(ctx context.Context, args []string) error {
			return s.state.view(ctx, func(local *store.Local) error {
				switch len(args) {
				case 0:
					return s.showSummary(local, asJSON)
				case 1:
					return s.showKeys(local, args[0], asJSON)
				}
				return admin.WriteKey(s.stdout, local, args[0], []byte(args[1]), !asJSON)
			})
		})
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON, an object a line")
	return cmd
}

// A stateSummary has either a file or a topic.
type stateSummary struct {
	File       string `json:"file,omitempty"`
	FileSize   int64  `json:"file_size,omitempty"`
	Topic      string `json:"topic,omitempty"`
	Partitions int    `json:"partitions,omitempty"`
	admin.Summary
}

func (s *stateCLI) showSummary(local *store.Local, asJSON bool) error {
	summary, err := admin.Summarize(local)
	if err != nil {
		return err
	}
	where := stateSummary{Summary: summary}
	heading, err := s.state.describe(local, &where)
	if err != nil {
		return err
	}
	if asJSON {
		return json.NewEncoder(s.stdout).Encode(where)
	}
	count := func(n int64) string {
		if n == 0 {
			return "-"
		}
		return console.Count(n)
	}
	table := tabwriter.NewWriter(s.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\n\n", heading)
	fmt.Fprintln(table, "NODE\tKIND\tKEYS\tTIMERS\tHELD\tBACKLOG\tDEAD\tSIZE\tWATERMARK")
	for _, n := range summary.Nodes {
		kind := string(cmp.Or(n.Kind, "node"))
		if n.Kind == "" && s.kindOf(n.Name) == "" || n.Kind != "" && n.Kind != s.kindOf(n.Name) {
			kind = "removed " + kind
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", console.Plain(n.Name), console.Plain(kind),
			count(n.Keys), count(n.Timers), count(n.Held), count(n.Backlog), count(n.DeadLetters),
			console.Size(n.Bytes), cmp.Or(n.Watermark, "-"))
	}
	for _, n := range summary.Nodes {
		if changes := overridden(n); changes != "" {
			fmt.Fprintf(table, "\n%s was changed while it ran: %s\n", console.Plain(n.Name), console.Plain(changes))
		}
	}
	return table.Flush()
}

func overridden(n *admin.Node) string {
	var changes []string
	if n.Parallelism != 0 {
		changes = append(changes, fmt.Sprint("parallelism ", n.Parallelism))
	}
	if n.Module != "" {
		changes = append(changes, "module "+n.Module)
	}
	if n.Candidate != "" {
		changes = append(changes, "module "+n.Candidate+" waits for records")
	}
	return strings.Join(changes, ", ")
}

func (s *stateCLI) showKeys(local *store.Local, node string, asJSON bool) error {
	out := bufio.NewWriter(s.stdout)
	err := admin.EachKey(local, node, func(key []byte) error {
		line := cmp.Or(console.Plain(string(key)), `""`)
		if asJSON {
			line = "{" + string(console.AppendPlainJSON(nil, admin.AppendName(nil, "key", key))) + "}"
		}
		_, err := out.WriteString(line + "\n")
		return err
	})
	return cmp.Or(err, out.Flush())
}

func (s *stateCLI) verifyCommand() *cobra.Command {
	return s.verb("verify PIPELINE", "Check every entry's checksum and form",
		func(ctx context.Context, _ []string) error { return s.state.view(ctx, s.verify) })
}

// An unsoundError says that a store opens, and yet is damaged.
type unsoundError struct{ error }

func (s *stateCLI) checkSound(local *store.Local) error {
	_, err := s.soundEntries(local)
	return err
}

func (s *stateCLI) soundEntries(local *store.Local) (int64, error) {
	if err := local.Verify(); err != nil {
		return 0, err
	}
	entries, err := admin.Verify(local)
	if err != nil {
		err = fmt.Errorf("%w; import a savepoint, or drop the data of the node that it names", err)
	} else if files := local.Corrected(); files != nil {
		err = fmt.Errorf(
			"%s is damaged, though all of it can still be read; check the disk, and run `%s` to write it afresh",
			filepath.Base(files[0]), s.app.StateCommand("salvage", s.spec))
	}
	if err != nil {
		return 0, unsoundError{fmt.Errorf("%s: %w", s.state.place(local.Path()), err)}
	}
	return entries, nil
}

func (s *stateCLI) verify(local *store.Local) error {
	entries, err := s.soundEntries(local)
	if err == nil {
		s.say("%s: ok, %s entries", s.state.place(local.Path()), console.Count(entries))
	}
	return err
}
