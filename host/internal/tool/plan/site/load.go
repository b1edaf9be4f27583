package site

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// origin is the pin that stands for each stream's own origin.
const origin = "origin"

type reader struct {
	*Site
	*pipeline.Form
	spec         *pipeline.Pipeline
	machineNames []string
}

// Load reads the site file for a pipeline. The Site is nil if there are problems.
func Load(file string, spec *pipeline.Pipeline, lookupEnv func(string) (string, bool)) (*Site, pipeline.Problems) {
	form, problems := pipeline.LoadForm(file, "site", lookupEnv)
	if form == nil {
		return nil, problems
	}
	r := &reader{Site: &Site{form: form, Vertices: vertices(spec)}, Form: form, spec: spec}
	// The machines come first, since the other keys name them.
	machines, _ := form.Root["node"].(pipeline.Table)
	r.readMachines(machines)

	var delays, streams, inputs, actors, outputs pipeline.Table
	copies := MaxMachines
	form.Read(nil, form.Root,
		r.machineOption("cloud", &r.Cloud).
			Need(`Name the central node, as in cloud = "frankfurt", above the first table.`),
		pipeline.IntOption("copies", &copies, 1, MaxMachines),
		pipeline.TableOption("node", &machines).Need("Add a [node.NAME] table for each machine."),
		pipeline.TableOption("delays", &delays),
		pipeline.TableOption("stream", &streams).Need("Add a [stream.NAME] table for each source of records."),
		pipeline.TableOption(Input, &inputs), pipeline.TableOption(Actor, &actors),
		pipeline.TableOption(Output, &outputs),
	)
	r.readDelays(delays)
	r.readStreams(streams)
	r.readVertices(Input, inputs, copies)
	r.readVertices(Actor, actors, copies)
	r.readVertices(Output, outputs, 1)
	if len(form.Problems()) == 0 { // Another problem may be why an input seems to have none.
		r.checkEveryInputHasAStream()
	}
	if problems := form.Problems(); len(problems) > 0 {
		return nil, problems
	}
	return r.Site, nil
}

// named returns the names of the tables under a key, and reports those that are unfit or too many.
func (r *reader) named(key string, tables pipeline.Table, most int) []string {
	names := r.Keys([]string{key}, tables)
	if len(names) > most {
		r.Fail([]string{key, names[most]}, "a site has at most %d %ss; plan it in parts", most, key)
		names = names[:most]
	}
	for _, name := range names {
		if err := pipeline.CheckName(name); err != nil {
			r.Fail([]string{key, name}, "%v", err)
		}
	}
	return names
}

func (r *reader) readMachines(tables pipeline.Table) {
	r.machineNames = r.named("node", tables, MaxMachines)
	for _, name := range r.machineNames {
		path, machine := []string{"node", name}, Machine{Name: name, Bandwidth: math.Inf(1), Capacity: math.Inf(1)}
		r.Read(path, tables[name],
			bandwidth.option("bandwidth", &machine.Bandwidth), cores.option("capacity", &machine.Capacity),
			pipeline.TextOption("region", &machine.region))
		if name == origin {
			r.Fail(path, "%q stands for each stream's origin in a pin; give the node another name", origin)
		}
		machine.region = cmp.Or(machine.region, name)
		r.Machines = append(r.Machines, machine)
	}
}

func find(name string, among []string, what string) (int, error) {
	if i := slices.Index(among, name); i >= 0 {
		return i, nil
	}
	return -1, fmt.Errorf("%q names no %s%s", name, what, suggest.Hint(name, among))
}

func nameOption(key string, into *int, among []string, what string) pipeline.Option {
	return pipeline.NewOption(key, func(value any) error {
		name, err := pipeline.AsText(value)
		if err == nil {
			*into, err = find(name, among, what)
		}
		return err
	})
}

func (r *reader) machineOption(key string, into *int) pipeline.Option {
	return nameOption(key, into, r.machineNames, "node")
}

func (r *reader) readStreams(tables pipeline.Table) {
	inputs := r.vertexNames(Input)
	for _, name := range r.named("stream", tables, MaxStreams) {
		path, s := []string{"stream", name}, Stream{Name: name}
		input := nameOption("input", &s.Input, inputs, "input of the pipeline")
		if len(inputs) > 1 {
			s.Input, input = -1, input.Need("Choose from "+suggest.List(inputs)+".")
		}
		r.Read(path, tables[name], input,
			r.machineOption("origin", &s.Origin).Need("Name the node where its records are made."),
			rate.option("rate", &s.Rate).Need("Give its records a second."),
			size.option("size", &s.Size).Need("Give the bytes in one of its records."),
			pipeline.TextsOption("keys", &s.Keys),
		)
		if s.Input >= 0 && s.Keys != nil && !r.Vertices[s.Input].Keyed {
			r.Fail(pipeline.Below(path, "keys"),
				"input %s has no key, so all of its records share one; set key on it in %s, or remove keys",
				inputs[s.Input], r.spec.File)
		}
		r.Streams = append(r.Streams, s)
	}
}

func (r *reader) checkEveryInputHasAStream() {
	for i, name := range r.vertexNames(Input) {
		if !slices.ContainsFunc(r.Streams, func(s Stream) bool { return s.Input == i }) {
			r.Fail([]string{"stream"}, "no stream enters input %s; add a [stream.NAME] table with input = %[1]q", name)
		}
	}
}
