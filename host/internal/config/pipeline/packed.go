package pipeline

import (
	"path/filepath"

	"github.com/brume-edge/brume/host/internal/config/pack"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// loadPacked reads the pipeline in an executable. Its relative paths start at the current folder.
func (ps Parser) loadPacked(executable string) (*Pipeline, Problems) {
	packed, err := pack.Open(executable)
	if err != nil {
		return nil, Problems{{File: executable, Message: err.Error()}}
	}
	p, problems := ps.ParsePack(packed, "")
	if p != nil {
		p.Executable = executable
	}
	return p, problems
}

// ParsePack is Parse for a pipeline that has its files with it. Its other relative paths start at dir.
func (ps Parser) ParsePack(packed *pack.Pack, dir string) (*Pipeline, Problems) {
	p, problems := ps.Parse(filepath.Join(dir, filepath.Base(packed.Name)), packed.Text)
	if p == nil {
		return nil, problems
	}
	p.Pack = packed
	for option, format := range p.Schemas() {
		format.SchemaText = string(packed.Files[option])
	}
	return p, problems
}

// Schemas returns the formats that have a schema file, by the option that names it.
func (p *Pipeline) Schemas() map[string]*record.Format {
	formats := map[string]*record.Format{}
	note := func(path []string, format *record.Format) {
		if format.Schema != "" {
			formats[dotted(path)] = format
		}
	}
	for _, in := range p.Inputs {
		note(in.Path("schema"), &in.Format)
	}
	for _, out := range p.Outputs {
		note(out.Path("schema"), &out.Format)
	}
	return formats
}

// ModuleOption returns the name under which a packed file holds the actor's module or script.
func (a *Actor) ModuleOption() string {
	switch {
	case a.Use != "":
		return dotted(a.Path("use"))
	case a.Script != "":
		return dotted(a.Path("script"))
	}
	return dotted(a.Path("wasm"))
}
