package split

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

// maxCopied bounds the bytes of a module or schema.
const maxCopied = 256 << 20

// addPart writes a part's pipeline. A copy that some of the part's channels never reach
// would wait for them for ever, so it gets a pipeline of its own without them.
func (s *splitter) addPart(p *part) (services []service) {
	var fed []*groupCopy
	add := func(file string, copies []*groupCopy) {
		earlier := len(s.problems)
		doc := s.document(p, copies)
		if len(s.problems) > earlier {
			return
		}
		text := fmt.Appendf(nil, "# Micro-workflow %s of %s, written by brume split. "+
			"To change it, change that and split again.\n", p.name, plainName(s.cut.Name))
		s.result.Files[file] = appendDocument(text, doc)
		_, problems := s.connectors.Parser(noVariables).Parse(filepath.Join(s.result.out, file), s.result.Files[file])
		for _, problem := range problems {
			if !problem.Unset {
				s.problems = append(s.problems, fault(s.spec.File, "%s would not run, so choose other groups: %s",
					file, strings.TrimPrefix(problem.Path+": "+problem.Message, ": "))...)
			}
		}
		for _, cp := range copies {
			services = append(services, service{cp, p, file, variablesIn(doc)})
		}
	}
	for _, cp := range p.copies {
		if slices.ContainsFunc(p.in, func(ch *channel) bool { return cp.senders[ch.from.part.name] == nil }) {
			add(p.name+"."+cp.name+".toml", []*groupCopy{cp})
		} else {
			fed = append(fed, cp)
		}
	}
	if fed != nil {
		add(p.name+".toml", fed)
	}
	return services
}

// document returns the pipeline file for some of a part's copies, which all have senders in the same groups.
func (s *splitter) document(p *part, copies []*groupCopy) table {
	nodes, names := map[string]table{}, namer{}
	for name := range s.byName {
		names[strings.ToLower(name)] = true
	}
	hasSenders := func(from *node) bool { return from.part == p || copies[0].senders[from.part.name] != nil }
	for _, n := range p.nodes {
		written := s.relocate(n)
		from := slices.DeleteFunc(slices.Clone(n.from), func(port pipeline.Port) bool {
			return !hasSenders(s.byName[port.Node])
		})
		if len(from) < len(n.from) {
			if len(from) == 0 {
				s.problems = append(s.problems, s.cut.file.Problem(copies[0].path, "no copy feeds %s what its %s "+
					"reads; add it to a copy's feeds, or remove it", copies[0].name, n.name))
			}
			ports := make([]any, len(from))
			for i, port := range from {
				ports[i] = port.String()
			}
			written = written.with("from", ports)
		}
		nodes[n.kind] = append(nodes[n.kind], entry{n.name, written})
	}
	readsInputs := nodes[inputKind] != nil
	for _, ch := range p.in {
		if hasSenders(ch.from) {
			nodes[inputKind] = append(nodes[inputKind], entry{ch.from.name, s.receiver(ch, copies)})
		}
	}
	for _, ch := range p.out {
		nodes[outputKind] = append(nodes[outputKind],
			entry{names.name(ch.from.name+"-to-"+ch.to.name, ""), s.sender(ch, copies)})
	}
	if nodes[outputKind] == nil {
		s.problems = append(s.problems, fault(s.spec.File, "group %s has no output, "+
			"and no other group reads from it; add an output to it, or join it to another", p.name)...)
	}

	// A channel is exactly once only between durable stores.
	state := s.written.table("state").with("store", "local")
	if dir, ok := state.get("dir").(string); ok {
		state = state.with("dir", s.rebase([]string{"state", "dir"}, dir))
	}
	if s.inMemory && readsInputs {
		state = state.with("final", true)
	}
	return table{
		{"name", s.partName(p, copies)}, {"state", state},
		{inputKind, nodes[inputKind]}, {actorKind, nodes[actorKind]}, {outputKind, nodes[outputKind]},
	}
}

// wholeName is the name of the unsplit pipeline, with any variables that it has.
func (s *splitter) wholeName() string {
	if written, _ := s.written.get("name").(string); pipeline.Variables(written) != nil {
		return written
	}
	return plainName(s.spec.Name)
}

// partName differs for each copy, since stores and brokers know a pipeline by its name.
func (s *splitter) partName(p *part, copies []*groupCopy) string {
	own := p.name
	if s.cut.copies != nil {
		own = refer(copyVariable, copies)
	}
	for _, cp := range copies {
		if pipeline.CheckName(plainName(s.spec.Name)+"-"+cp.name) != nil {
			return own
		}
	}
	return s.wholeName() + "-" + own
}

func (s *splitter) sender(ch *channel, copies []*groupCopy) table {
	options := s.via.options(s.channelName(ch, ch.to.name))
	if s.cut.copies != nil {
		options = s.via.options(s.channelName(ch, refer(targetVariable(ch.to.name), copies))).
			with("sender", refer(copyVariable, copies))
	}
	t := table{{"from", listOf(ch.ports)}, {"channel", options}}
	if !ch.watermarks {
		t = t.with("watermark_every", "0s")
	}
	return t
}

func (s *splitter) receiver(ch *channel, copies []*groupCopy) table {
	options := s.via.options(s.channelName(ch, ch.to.name))
	if s.cut.copies != nil {
		options = s.via.options(s.channelName(ch, refer(copyVariable, copies))).
			with("senders", refer(sendersVariable(ch.from.part.name), copies))
	}
	return append(table{{"channel", options}}, s.timeOptions(ch)...)
}

// timeOptions returns the options that make a channel's receiver treat time as the inputs upstream of it do.
func (s *splitter) timeOptions(ch *channel) (t table) {
	if ch.from.perKey {
		return t.with("watermark", pipeline.KeyWatermark.String())
	}
	final := s.inMemory || s.spec.State.Final
	inputs := slices.DeleteFunc(s.spec.Upstream(ch.from.name), func(in *pipeline.Input) bool {
		return in.Watermark == pipeline.InputWatermark || in.AnyOrder && final
	})
	switch {
	case !ch.watermarks:
		return nil
	case len(inputs) == 0:
		return t.with("watermark", pipeline.InputWatermark.String())
	}
	// They are copied as they are written, with their variables.
	slowest := slices.MaxFunc(inputs, func(x, y *pipeline.Input) int { return cmp.Compare(x.MaxDelay, y.MaxDelay) })
	if written := s.byName[slowest.Name].written.get("max_delay"); written != nil {
		t = t.with("max_delay", written)
	} else if slowest.AnyOrder {
		t = t.with("max_delay", "0s")
	}
	quietest := slices.MaxFunc(inputs, func(x, y *pipeline.Input) int {
		return cmp.Compare(x.KeyIdleAfter, y.KeyIdleAfter)
	})
	written := s.byName[quietest.Name].written
	for _, option := range []string{"key_idle_after", "idle_after"} {
		if value := written.get(option); value != nil {
			return t.with("key_idle_after", value)
		}
	}
	return t
}

func (s *splitter) channelName(ch *channel, receiver string) string {
	return s.wholeName() + "." + ch.from.name + "." + receiver
}

// relocate returns a node's options as they must be in the new folder.
func (s *splitter) relocate(n *node) table {
	move := func(path []string, text string) string {
		if file, ok := s.ownFile(path, text); ok {
			return s.copyIn(file, "pipeline's", filepath.Ext(file))
		}
		return s.relocateText(n.part, path, text)
	}
	t := mapTexts([]string{n.kind, n.name}, n.written.without("group", "source"), move).(table)
	if n.module != "" {
		if i := t.index("use"); i >= 0 {
			t[i].key = "wasm"
		}
		t = t.with("wasm", s.copyIn(n.module, "module", ".wasm"))
	}
	if n.format.Schema != "" {
		t = t.with("schema", s.copySchema(n.format))
	}
	return t
}

// copySchema is copyIn for a schema, which takes along the files that it imports.
func (s *splitter) copySchema(f record.Format) string {
	if formats.Of(f).Bundle == nil {
		return s.copyIn(f.Schema, "schema", ".avsc")
	}
	name := s.copyIn(f.Schema, "schema", ".desc")
	content, err := formats.ReadSchema(f)
	if s.result.Files[name] = content; err != nil {
		s.problems = append(s.problems, pipeline.Problem{File: f.Schema, Message: err.Error()})
	}
	return name
}

// copyIn puts a file beside the parts, once, and returns its name there.
func (s *splitter) copyIn(path, kind, extension string) string {
	if s.copied[path] == "" {
		name := s.fileNames.name(cmp.Or(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), kind), extension)
		content, problems := pipeline.ReadFile(path, kind, maxCopied)
		s.copied[path], s.result.Files[name], s.problems = name, content, append(s.problems, problems...)
		s.result.sources = append(s.result.sources, path)
	}
	return s.copied[path]
}
