package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Update makes the manifest describe a pipeline, and returns the problems that the
// user must settle first. command is how to run `brume state` on this store.
func (m *Manifest) Update(
	s store.Reader, p *pipeline.Pipeline, actors []abi.Actor, command func(verb string) string,
) (pipeline.Problems, error) {
	var problems pipeline.Problems
	nodes := describe(p, actors)
	for _, name := range slices.Sorted(maps.Keys(m.Nodes)) {
		old := m.Nodes[name]
		has, err := HasData(s, name, old.Kind)
		if err != nil {
			return nil, err
		}
		node, exists := nodes[name]
		switch {
		case !has:
			continue
		case !exists && old.Parked:
			nodes[name] = old
			continue
		case !exists || node.Kind != old.Kind:
			m.ask(Decision{Node: name, Kind: old.Kind, RenameTo: m.newcomers(nodes, old.Kind)})
			problems = append(problems, p.Problem(nil,
				"%s.%s has %s in the store, but is no longer in the pipeline; "+
					"if it was renamed, run `%s %s NEW_NAME`; to discard the data, `%s %s`",
				old.Kind, name, dataOf[old.Kind], command("rename"), name, command("drop"), name))
			continue
		}
		var readable []uint32
		var misplaced string
		if i := slices.IndexFunc(p.Actors, func(a *pipeline.Actor) bool { return a.Name == name }); i >= 0 {
			var unknown string
			if node.Untagged, unknown, err = old.untagged(p.Actors[i].Params, actors[i]); err != nil {
				return nil, fmt.Errorf("actor.%s: %w", name, err)
			}
			if unknown != "" && !old.Accepted {
				m.ask(Decision{Node: name, Kind: Actor, Keep: true})
				problems = append(problems, p.Problem([]string{"actor", name, "params", unknown},
					"an earlier release stored its state by the order of %s, and not their names, "+
						"so it cannot tell which were removed or replaced; start once with %[1]s as it was, "+
						"after which any edit works, or begin them all afresh with `%s %s`",
					unknown, command("keep"), name))
			}
			misplaced = old.misplaced(node, p.Actors[i].Params)
			readable = slices.Concat(node.Versions, actors[i].Description().UpgradesFrom)
			held, _, err := store.First(s, store.Prefix(store.Held.Of(name)))
			if err != nil {
				return nil, err
			}
			if held != nil && !p.Actors[i].OrderByTime {
				m.ask(Decision{Node: name, Kind: Actor})
				problems = append(problems, p.Problem([]string{"actor", name},
					"it has records in the store that only order = \"time\" releases; "+
						"put that back, or discard them and its state with `%s %s`",
					command("drop"), name))
			}
		}
		if old.mayBeUpgraded(readable) {
			if old.Versions, err = storedVersions(s, name); err != nil {
				return nil, err
			}
		}
		if misplaced != "" {
			old.Accepted = false
		}
		if option, change := old.conflict(node, readable); change != "" {
			m.ask(Decision{Node: name, Kind: old.Kind, Keep: old.Kind == Actor && misplaced == ""})
			remedy := fmt.Sprintf("change it back, or discard the data with `%s %s`", command("drop"), name)
			if misplaced != "" {
				remedy += fmt.Sprintf(" (it cannot be kept, as it would be read under the wrong names of %s)",
					misplaced)
			} else if old.Kind == Actor {
				remedy += fmt.Sprintf(", or use it as it is with `%s %s`", command("keep"), name)
			}
			problems = append(problems, p.Problem(append([]string{string(old.Kind), name}, option...),
				"it has %s in the store, and %s; %s", dataOf[old.Kind], change, remedy))
		}
		if !old.Accepted {
			node.Versions = union(old.Versions, node.Versions)
		}
		nodes[name] = node
	}
	for _, out := range p.Outputs {
		if m.Nodes[out.Name].Uses != out.Component.Name {
			if err := m.forgetPosition(s, out.Name); err != nil {
				return nil, err
			}
		}
	}
	m.Nodes = nodes
	return problems, nil
}

// forgetPosition clears the position of an output whose component has changed, since the new one could not read it. The
// output keeps its backlog and its sequence number.
func (m *Manifest) forgetPosition(s store.Reader, output string) error {
	key := store.Cursors.Of(output)
	cursor, err := s.Get(key)
	if cursor == nil {
		return err
	}
	cursor, err = outbox.WithoutPosition(cursor)
	m.cleanup = append(m.cleanup, store.Change{Key: key, Value: cursor})
	return err
}

var dataOf = map[Kind]string{Input: "a position", Actor: "state", Output: "a backlog"}

// isChannel matters for an output, since a channel's backlog has a form of its own.
func isChannel(n Node) bool { return pipeline.Component{Name: n.Uses}.IsChannel() }

// conflict says what has changed that the stored data depends on, and at which option.
func (old Node) conflict(node Node, readable []uint32) (option []string, change string) {
	switch {
	case old.Accepted || old.Kind == Output && isChannel(old) == isChannel(node):
		return nil, ""
	case old.Uses != node.Uses && old.Uses != "" && node.Uses != "":
		return nil, fmt.Sprintf("was %s but is now %s", old.Uses, node.Uses)
	case old.Kind == Input:
		return nil, ""
	case slices.ContainsFunc(old.Keys, func(key string) bool { return !slices.Contains(node.Keys, key) }):
		return []string{"key"}, fmt.Sprintf("its key has changed from [%s] to [%s]",
			strings.Join(old.Keys, "] or ["), strings.Join(node.Keys, "] or ["))
	}
	for _, name := range slices.Sorted(maps.Keys(old.Params)) {
		if now, ok := node.Params[name]; ok && now != old.Params[name] {
			return []string{"params", name}, fmt.Sprintf("the param %s, which shapes that state, has changed", name)
		}
	}
	for _, version := range old.Versions {
		if !slices.Contains(readable, version) {
			return nil, fmt.Sprintf("the actor, at state version %d, cannot upgrade from version %d",
				node.Versions[0], version)
		}
	}
	return nil, ""
}

// HasData reports whether a node has stored anything that a user would miss.
func HasData(s store.Reader, name string, kind Kind) (bool, error) {
	for _, space := range kind.Spaces() {
		if space == store.Cursors || space == store.Watermarks {
			continue
		}
		if key, _, err := store.First(s, store.Prefix(space.Of(name))); key != nil || err != nil {
			return true, err
		}
	}
	return false, nil
}
