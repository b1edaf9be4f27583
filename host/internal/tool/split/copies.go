package split

import (
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// maxCopies bounds the [[copy]] tables of a groups file.
const maxCopies = 1 << 14

// A groupCopy is one running process of a group.
type groupCopy struct {
	name, group, machine string
	streams              []string
	// feeds has the copy that gets its records, and senders the copies whose records it gets, by their groups.
	feeds   map[string]string
	senders map[string][]string
	// path is its table in the groups file.
	path []string
}

func (c *cut) readCopies() (problems pipeline.Problems) {
	doc := c.file
	if doc.Root["copy"] == nil {
		return nil
	}
	tables, taken := pipeline.AsList(doc.Root["copy"]), map[string]bool{}
	if len(tables) > maxCopies {
		return pipeline.Problems{doc.Problem([]string{"copy"}, "there are more than %d copies", maxCopies)}
	}
	for i, item := range tables {
		cp := &groupCopy{
			path: []string{"copy", strconv.Itoa(i)}, feeds: map[string]string{}, senders: map[string][]string{},
		}
		fail := func(key, format string, args ...any) {
			problems = append(problems, doc.Problem(pipeline.Below(cp.path, key), format, args...))
		}
		text := func(key string, value any) string {
			s, ok := value.(string)
			if !ok && value != nil {
				fail(key, "expected a name in quotes")
			}
			return s
		}
		table, _ := item.(map[string]any)
		problems = append(problems, unknownKeys(doc, cp.path, table, "name", "group", "node", "streams", "feeds")...)
		cp.name, cp.group = text("name", table["name"]), text("group", table["group"])
		cp.machine = text("node", table["node"])
		if table["streams"] != nil {
			for _, stream := range pipeline.AsList(table["streams"]) {
				cp.streams = append(cp.streams, text("streams", stream))
			}
		}
		feeds, ok := table["feeds"].(map[string]any)
		if !ok && table["feeds"] != nil {
			fail("feeds", `expected a table, as { GROUP = "COPY" }`)
		}
		for group, target := range feeds {
			cp.feeds[group] = text("feeds", target)
		}
		if err := pipeline.CheckName(cp.name); err != nil {
			fail("name", "%v", err)
		} else if taken[cp.name] {
			fail("name", "two copies are named %q; rename one", cp.name)
		}
		if !slices.Contains(c.groups, cp.group) {
			fail("group", "%q names no group%s", cp.group, suggest.Hint(cp.group, c.groups))
		}
		taken[cp.name], c.copies = true, append(c.copies, cp)
	}
	return problems
}

// wire gives each part its copies, and each copy its senders and targets.
func (s *splitter) wire() (problems pipeline.Problems) {
	byName := map[string]*groupCopy{}
	for _, cp := range s.cut.copies {
		p := s.partNamed(cp.group)
		byName[cp.name], p.copies = cp, append(p.copies, cp)
	}
	fail := func(cp *groupCopy, format string, args ...any) {
		problems = append(problems, s.cut.file.Problem(cp.path, format, args...))
	}
	for _, p := range s.parts {
		if p.copies != nil {
			continue
		}
		if other := byName[p.name]; other != nil {
			fail(other, "group %s has no copy, and so runs under this name; rename the copy", p.name)
		}
		p.copies = []*groupCopy{
			{name: p.name, group: p.name, feeds: map[string]string{}, senders: map[string][]string{}},
		}
	}
	for _, p := range s.parts {
		targets := p.targets()
		for _, cp := range p.copies {
			for group := range cp.feeds {
				if !slices.Contains(targets, s.partNamed(group)) {
					fail(cp, "feeds names %q, which is no group that %s sends to; remove it", group, p.name)
				}
			}
			for _, to := range targets {
				name, given := cp.feeds[to.name]
				target := byName[name]
				if len(to.copies) == 1 && (!given || name == to.copies[0].name) {
					target = to.copies[0]
				}
				if target == nil || target.group != to.name {
					fail(cp, "%s sends to group %s, so its [[copy]] needs feeds = { %[2]s = COPY } with one of %s",
						cp.name, to.name, some(to.copyNames(), ", "))
					continue
				}
				cp.feeds[to.name], target.senders[p.name] = target.name, append(target.senders[p.name], cp.name)
			}
		}
	}
	return problems
}

func (p *part) copyNames() (names []string) {
	for _, cp := range p.copies {
		names = append(names, cp.name)
	}
	return names
}

// The variables that tell the copies of a group apart.
const (
	copyVariable    = "BRUME_COPY"
	streamsVariable = "BRUME_STREAMS"
)

func targetVariable(group string) string  { return "BRUME_TO_" + variableWord(group) }
func sendersVariable(group string) string { return "BRUME_FROM_" + variableWord(group) }
func variableWord(name string) string     { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

// variables returns what a copy's environment must hold.
func (cp *groupCopy) variables() map[string]string {
	all := map[string]string{copyVariable: cp.name}
	if cp.streams != nil {
		all[streamsVariable] = strings.Join(cp.streams, ",")
	}
	for group, target := range cp.feeds {
		all[targetVariable(group)] = target
	}
	for group, senders := range cp.senders {
		all[sendersVariable(group)] = strings.Join(senders, ",")
	}
	return all
}

// refer returns a reference to a variable. It has a default only if the copies agree on the value,
// so that a copy whose variable is unset can't run as another.
func refer(variable string, copies []*groupCopy) string {
	value := copies[0].variables()[variable]
	if slices.ContainsFunc(copies, func(cp *groupCopy) bool { return cp.variables()[variable] != value }) {
		return "${" + variable + "}"
	}
	return "${" + variable + ":-" + value + "}"
}
