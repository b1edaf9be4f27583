package app

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"

	"github.com/brume-edge/brume/host/internal/cluster/kafkastate"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/plugins"
)

// sharedFolder, in a pipeline's state folder, holds what a host keeps of state that is in Kafka.
const sharedFolder = "kafka"

// Topology is for a pipeline whose state is in Kafka.
func (p *Pipeline) Topology() (*kafkastate.Topology, pipeline.Problems) {
	return kafkastate.NewTopology(p.parts())
}

func (p *Pipeline) parts() kafkastate.Parts {
	parts, standard := kafkastate.Parts{Spec: p.Spec, Inputs: p.Inputs, Actors: p.Actors}, plugins.Standard()
	for i, node := range p.Spec.Actors {
		// Any other code may give a record a new key as it emits it, and does not say so beforehand.
		ours := standard[node.Use] != nil && p.digests[i] == "" &&
			reflect.ValueOf(standard[node.Use]).Pointer() == reflect.ValueOf(p.app.Actors[node.Use]).Pointer()
		parts.KeepsKeys = append(parts.KeepsKeys, ours || node.Mapping != "" || node.Processors != nil)
	}
	return parts
}

// openShared opens the host's own store, which holds little but its ID.
func (p *Pipeline) openShared(cfg *runner.Config) error {
	dir, err := p.app.StoreDir(p.Spec)
	if err != nil {
		return err
	}
	dir = filepath.Join(dir, sharedFolder)
	own, err := store.Open(dir)
	if err != nil {
		return err
	}
	p.log.Info("state is in Kafka, with a cache in " + dir)
	return useDurable(cfg, dir, own)
}

// checkNotShared refuses to start a new store in the place of state that is in Kafka.
func (p *Pipeline) checkNotShared(dir string) error {
	cache := filepath.Join(dir, sharedFolder)
	if _, err := os.Stat(cache); err != nil || store.Exists(dir) {
		return nil
	}
	return fmt.Errorf(`the pipeline last ran with store = "kafka"; `+
		`to take its state along, export it with the file as it was and run `+"`%s FILE`; to start afresh, remove %s",
		p.app.StateCommand("import", p.Spec), cache)
}

// share is runner.New for a pipeline whose state is in Kafka.
func (l *Live) share(cfg runner.Config) (*kafkastate.Runner, error) {
	p := l.loaded
	layout, problems := p.Topology()
	if problems != nil {
		return nil, problems
	}
	layer := benthos.New(p.Spec, benthos.Options{Log: p.log, Stdin: p.app.Stdin, Stdout: p.app.Stdout})
	return kafkastate.New(kafkastate.Config{
		Parts: p.parts(), Topology: layout, Runner: cfg, Dir: l.ScratchDir(), ID: l.manifest.ID, URL: p.app.URL,
		StateCommand: func(verb string) string { return p.app.StateCommand(verb, p.Spec) },
		NewOutput:    layer.Output,
	})
}

// Shared returns nil unless the pipeline's state is in Kafka.
func (l *Live) Shared() *kafkastate.Runner {
	host, _ := l.Runner.(*kafkastate.Runner)
	return host
}

// Stores returns what is committed: one store, or one for each partition that this host has.
func (l *Live) Stores() []store.Reader {
	if host := l.Shared(); host != nil {
		return host.Stores()
	}
	return []store.Reader{l.Store}
}

// refuseShared refuses a change that would be stored for one host alone.
func (l *Live) refuseShared() error {
	if l.Shared() != nil {
		return &SteerError{kafkastate.ErrNotInFile, true}
	}
	return nil
}

// sharedAccepts checks that next could run on the state of the partitions that this host has.
func (l *Live) sharedAccepts(ctx context.Context, next *Pipeline) error {
	host := l.Shared()
	if host == nil {
		return nil
	}
	layout, problems := next.Topology()
	if problems != nil {
		return problems
	}
	return host.Accepts(ctx, next.parts(), layout)
}
