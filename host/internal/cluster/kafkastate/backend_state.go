package kafkastate

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// beforeKafka is added to the name of a local store's file once its pipeline's state has been imported into Kafka.
const beforeKafka = ".before-kafka"

// OpenState is NewState for a pipeline whose state folder is dir. It needs no modules, and only the variables of the
// first input.
func OpenState(a *app.App, spec *pipeline.Pipeline, dir string) (*State, error) {
	first := spec.Inputs[0]
	if unset := spec.Unresolved(first.Path("kafka")); unset != nil {
		return nil, unset
	}
	input, problems := a.Layer(spec).Input(first)
	if problems != nil {
		return nil, problems
	}
	if kafka.Topics(input) == nil {
		const why = `with store = "kafka", the first input says where the state is, so it must be kafka`
		return nil, pipeline.Problems{spec.Problem(first.Path(), why)}
	}
	return NewState(StateConfig{
		Name: spec.Name, Input: input, Dir: dir,
		Log: a.Log.With("pipeline", spec.Name), StateCommand: a.StateCommands(spec),
	})
}

// ImportPipeline is Import for a loaded pipeline. A local store in the same folder is then out of date, and is renamed
// so that it is not run by mistake.
func (k *State) ImportPipeline(ctx context.Context, p *app.Pipeline, from io.Reader, how Import) (int64, error) {
	topology, problems := TopologyOf(p)
	if problems != nil {
		return 0, problems
	}
	how.Parts, how.Topology = partsOf(p), topology
	entries, err := k.Import(ctx, from, how)
	if err != nil {
		return 0, err
	}
	if err := os.MkdirAll(filepath.Join(k.Dir, cacheFolder), 0o700); err != nil || !store.Exists(k.Dir) {
		return entries, err
	}
	path := filepath.Join(k.Dir, store.FileName)
	p.Log().Info("the local store is out of date now, and is kept as " + path + beforeKafka)
	return entries, cmp.Or(os.RemoveAll(path+beforeKafka), os.Rename(path, path+beforeKafka))
}
