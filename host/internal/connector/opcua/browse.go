package opcua

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/opcua/ua"
	"github.com/brume-edge/brume/host/internal/core/tag"
)

// The bounds of a listing, besides tag.MaxTags.
const (
	maxVisited = 1_000_000
	maxShown   = 60
)

// Browse writes the variables below a node, or all of a server's, as the option tags.
// With no Security, it does without if the server allows that and there is neither trust nor a login to protect.
// A wrong setting is an OptionError.
func Browse(ctx context.Context, a Access, below string, out io.Writer) error {
	root := ua.Objects
	if below != "" {
		var err error
		if root, err = ua.ParseNodeID(below); err != nil {
			return &connector.OptionError{Option: "node", Err: err}
		}
	}
	session, err := a.open(ctx)
	if err != nil {
		return err
	}
	defer session.Close(context.WithoutCancel(ctx))
	b := browser{session: session}
	if b.uris, err = session.Namespaces(ctx); err != nil {
		return err
	}
	if err := b.walk(ctx, root); err != nil {
		return err
	}
	for _, skipped := range b.skipped {
		a.Log.Warn("cannot look inside a node", "error", skipped)
	}
	return b.print(ctx, out)
}

func (a Access) open(ctx context.Context) (*ua.Session, error) {
	const name = "brume browse"
	mayBeOpen := a.Security == "" && len(a.Trust) == 0 && a.TrustFile+a.Username+a.UserCertFile+a.CertFile == ""
	a.Security = cmp.Or(a.Security, "encrypt")
	c, err := a.client(name, asFlag)
	if err != nil {
		return nil, err
	}
	if open := c.Config; mayBeOpen {
		open.Mode = ua.None
		session, err := ua.Connect(ctx, &open)
		if err == nil {
			a.Log.Warn(
				"browsing without security, which this server allows; to check the server, add --security encrypt")
			return session, nil
		}
		if !errors.As(err, new(*ua.ModeError)) && !errors.As(err, new(ua.Status)) {
			return nil, fmt.Errorf("%s: %w", c.URL, err)
		}
	}
	if err := c.prepare(); err != nil {
		return nil, err
	}
	return c.connect(ctx)
}

type browser struct {
	session *ua.Session
	namespaces
	variables []tagSpec
	skipped   []error
}

// walk lists the variables, each once and under its shortest path. It leaves out their properties, such as units.
func (b *browser) walk(ctx context.Context, root ua.NodeID) error {
	start, known := b.resolve(root)
	if !known {
		return fmt.Errorf("the server has no namespace %q", root.URI)
	}
	visited, named := map[ua.NodeID]bool{start: true, ua.Server: true, ua.Aliases: true}, map[string]bool{}
	type place struct {
		tagSpec
		isVariable bool
	}
	for queue := []place{{tagSpec: tagSpec{node: start}}}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		children, err := b.session.Children(ctx, parent.node)
		if err != nil && (parent.node == start || !b.session.Connected()) {
			return fmt.Errorf("cannot browse %s: %w", parent.node, err)
		} else if err != nil {
			b.skipped = append(b.skipped, fmt.Errorf("%s: %w", parent.node, err))
		}
		for _, child := range children {
			node, known := b.resolve(child.Node)
			if !known || visited[node] || child.IsProperty && parent.isVariable {
				continue
			}
			found := tagSpec{strings.TrimPrefix(parent.name+"."+child.Name, "."), node}
			if len(found.name) > maxName || named[found.name] {
				found.name = node.String()
			}
			visited[node], named[found.name], queue = true, true, append(queue, place{found, child.IsVariable})
			if child.IsVariable {
				b.variables = append(b.variables, found)
			}
		}
		if len(b.variables) > tag.MaxTags || len(visited) > maxVisited {
			return fmt.Errorf("there are more than %d variables or %d nodes; list a part with --node",
				tag.MaxTags, maxVisited)
		}
	}
	return nil
}

func (b *browser) print(ctx context.Context, out io.Writer) error {
	slices.SortStableFunc(b.variables, func(a, b tagSpec) int { return strings.Compare(a.name, b.name) })
	text := []byte("tags = [\n")
	for part := range slices.Chunk(b.variables, 100) { // Few at a time, since some may be large arrays.
		nodes := make([]ua.NodeID, len(part))
		for i, v := range part {
			nodes[i] = v.node
		}
		values, err := b.session.Read(ctx, ua.Cached, nodes...)
		if err != nil {
			return err
		}
		for i, v := range part {
			text = append(text, b.line(v, values[i])...)
		}
	}
	_, err := out.Write(append(text, "]\n"...))
	return err
}

func (b *browser) line(v tagSpec, value ua.Value) string {
	// The URI outlasts a download to the controller, and the index may not.
	if index := int(v.node.Index); index != 0 && index < len(b.uris) && slices.Index(b.uris, b.uris[index]) == index {
		v.node.URI = b.uris[index]
	}
	indent, comment := "  ", string(value.JSON)
	if value.Status.IsBad() {
		comment = explain(value.Status)
	} else if len(comment) > maxShown {
		comment = comment[:maxShown] + "..."
	}
	if value.Status == ua.BadDataTypeIDUnknown {
		indent = "  # "
	}
	return fmt.Sprintf("%s{ name = %s, node = %s }, # %s\n",
		indent, quote(v.name), quote(v.node.String()), printable(comment))
}

// quote writes a TOML string in which nothing is taken for a variable, or can steer a terminal.
func quote(text string) string {
	return `"` + printable(strings.NewReplacer(`\`, `\\`, `"`, `\"`, "${", "$${").Replace(text)) + `"`
}

func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `\U%08X`, r)
		}
	}
	return out.String()
}
