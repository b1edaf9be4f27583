package app

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/sandbox"
	"github.com/brume-edge/brume/host/internal/actor/script"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// loadScript is loadActor for a node that has a script.
func (p *Pipeline) loadScript(node *pipeline.Actor) (abi.Actor, pipeline.Problems) {
	text, err := p.Spec.ReadFile(node.Path("script"), node.Script, script.MaxSize)
	if p.digests = append(p.digests, digestOf(text)); err != nil {
		return nil, pipeline.Problems{p.Spec.Problem(node.Path("script"), "%v", err)}
	}
	return p.scriptActor(node, text)
}

// scriptActor starts a script with its node's params and limits.
func (p *Pipeline) scriptActor(node *pipeline.Actor, text []byte) (abi.Actor, pipeline.Problems) {
	cfg := abi.Config{Params: node.Params, Log: p.log.With("node", node.Name)}
	for _, port := range node.From {
		cfg.Sources = append(cfg.Sources, port.String())
	}
	actor, err := script.Load(p.app.Sandbox, script.File{Name: filepath.Base(node.Script), Text: text},
		sandbox.Limits{Memory: node.Memory, Timeout: node.Timeout}, cfg)
	if err != nil {
		return nil, pipeline.Problems{p.Spec.Problem(node.Path("script"), "%v", err)}
	}
	var problems pipeline.Problems
	for _, objection := range actor.Description().Problems {
		path := append([]string{"params"},
			strings.FieldsFunc(objection.Param, func(r rune) bool { return r == '.' })...)
		problems = append(problems, p.Spec.Problem(node.Path(path...), "%s", objection.Message))
	}
	return actor, problems
}

// inspectScript fills in an Inspection whose Module is a script's path.
func (a *App) inspectScript(found *Inspection, cfg abi.Config) error {
	text, err := os.ReadFile(found.Module)
	if err != nil {
		return err
	}
	actor, err := script.Load(a.Sandbox, script.File{Name: found.Module, Text: text}, sandbox.Limits{}, cfg)
	if err != nil {
		return err
	}
	defer actor.Close()
	found.Size, found.SHA256, found.Description = len(text), digestOf(text), actor.Description()
	return nil
}
