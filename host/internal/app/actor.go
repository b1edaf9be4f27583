package app

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/actor/table"
	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
)

// loadActor returns nil, with problems, if the actor's code cannot be found or started.
func (p *Pipeline) loadActor(
	ctx context.Context, layer *benthos.Layer, node *pipeline.Actor,
) (abi.Actor, pipeline.Problems) {
	if node.Script != "" {
		return p.loadScript(node)
	}
	if node.Wasm == "" && node.Use == "" {
		p.digests = append(p.digests, "")
		return layer.Actor(node)
	}
	newGuest, digest, option, err := p.guest(ctx, node)
	if p.digests = append(p.digests, digest); err != nil {
		return nil, pipeline.Problems{p.Spec.Problem(node.Path(option), "%v", err)}
	}
	return p.configure(node, newGuest, option)
}

// configure gives an actor its node's params. A failure to start is reported at the given option.
func (p *Pipeline) configure(
	node *pipeline.Actor, newGuest abi.NewGuest, option string,
) (abi.Actor, pipeline.Problems) {
	problem := func(message string, option ...string) pipeline.Problem {
		return p.Spec.Problem(node.Path(option...), "%s", message)
	}
	cfg := abi.Config{Params: node.Params, Log: p.log.With("node", node.Name)}
	cfg.OpenTable = func(file abi.TableFile) (abi.Table, error) { return table.Open(p.Spec, node, file, cfg.Log) }
	for _, port := range node.From {
		cfg.Sources = append(cfg.Sources, port.String())
	}
	actor, err := abi.Load(newGuest, cfg)
	if err != nil {
		return nil, pipeline.Problems{problem(err.Error(), option)}
	}
	var problems pipeline.Problems
	for _, objection := range actor.Description().Problems {
		path := []string{"params"}
		if objection.Param != "" {
			path = append(path, strings.Split(objection.Param, ".")...)
		}
		problems = append(problems, problem(objection.Message, path...))
	}
	return actor, problems
}

// IsStandard reports whether an actor is one of Brume's own, linked in.
func (p *Pipeline) IsStandard(i int) bool {
	return p.digests[i] == "" && p.app.standard[p.Spec.Actors[i].Use]
}

// modulePath is empty for an actor that is not a module. In a packed file it is only a name.
func (p *Pipeline) modulePath(node *pipeline.Actor) string {
	if packed := p.Spec.Pack; packed != nil {
		if packed.Files[node.ModuleOption()] == nil {
			return ""
		}
		return "the packed " + filepath.Base(cmp.Or(node.Wasm, node.Use))
	}
	// A plugin comes first, so that a new standard actor never takes over its name.
	return cmp.Or(node.Wasm, p.app.Plugins()[node.Use])
}

// module returns the bytes of a node's module, or the option that is at fault.
func (p *Pipeline) module(
	ctx context.Context, node *pipeline.Actor, path string,
) (wasm []byte, option string, err error) {
	if packed := p.Spec.Pack; packed != nil {
		return packed.Files[node.ModuleOption()], "", nil
	}
	if p.app.Build && node.Source != "" {
		if err := p.app.build(ctx, node.Source, path); err != nil {
			return nil, "source", err
		}
	}
	wasm, err = readModule(path, node.Source != "")
	return wasm, "", err
}

// guest finds a node's code, with its digest if it is a module, and names the option that chose it or is at fault.
func (p *Pipeline) guest(
	ctx context.Context, node *pipeline.Actor,
) (newGuest abi.NewGuest, digest, option string, err error) {
	a, path, option := p.app, p.modulePath(node), "wasm"
	if node.Use != "" {
		option = "use"
	}
	switch newActor := a.Actors[node.Use]; {
	case path != "":
	case newActor == nil:
		return nil, "", option, fmt.Errorf("%q is no standard actor and is in no plugins folder%s",
			node.Use, suggest.Hint(node.Use, a.ActorNames()))
	case node.SHA256 != "":
		return nil, "", "sha256", fmt.Errorf("%s is linked into Brume, so it has no module to check; remove sha256",
			node.Use)
	default:
		return linked.Guest(newActor), "", option, nil
	}
	wasm, atFault, err := p.module(ctx, node, path)
	if err != nil {
		return nil, "", cmp.Or(atFault, option), err
	}
	digest = digestOf(wasm)
	if err := checkDigest(path, digest, node.SHA256); err != nil {
		return nil, "", "sha256", err
	}
	newGuest, err = a.Compile(path, wasm, node.Memory, node.Timeout)
	return newGuest, digest, option, err
}
