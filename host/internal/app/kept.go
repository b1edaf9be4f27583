package app

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/brume-edge/brume/host/internal/cluster/kafkastate"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// beforeKafka ends the name of a local store's file once its pipeline's state has been imported into Kafka.
const beforeKafka = ".before-kafka"

// Kept reaches the state that a pipeline has in Kafka. It needs no modules, and only the first input's variables.
func (a *App) Kept(spec *pipeline.Pipeline) (*kafkastate.State, error) {
	first, log := spec.Inputs[0], a.Log.With("pipeline", spec.Name)
	if unset := spec.Unresolved(first.Path("kafka")); unset != nil {
		return nil, unset
	}
	input, problems := benthos.New(spec, benthos.Options{Log: log, Stdin: a.Stdin, Stdout: a.Stdout}).Input(first)
	if problems == nil && kafka.Topics(input) == nil {
		problems = pipeline.Problems{
			spec.Problem(first.Path(),
				`with store = "kafka", the first input says where the state is, so it must be kafka`),
		}
	}
	if problems != nil {
		return nil, problems
	}
	dir, err := a.StoreDir(spec)
	if err != nil {
		return nil, err
	}
	return kafkastate.NewState(kafkastate.StateConfig{
		Name: spec.Name, Input: input, Dir: dir,
		Log: log, StateCommand: func(verb string) string { return a.StateCommand(verb, spec) },
	})
}

// ImportShared deals out a savepoint to the pipeline's partitions. A local store in the
// same folder is then out of date, and is set aside so that it is not run by mistake.
func (p *Pipeline) ImportShared(
	ctx context.Context, kept *kafkastate.State, from io.Reader, how kafkastate.Import,
) (entries int64, err error) {
	var problems pipeline.Problems
	how.Parts = p.parts()
	if how.Topology, problems = p.Topology(); problems != nil {
		return 0, problems
	}
	if entries, err = kept.Import(ctx, from, how); err != nil {
		return 0, err
	}
	if err := os.MkdirAll(filepath.Join(kept.Dir, sharedFolder), 0o700); err != nil || !store.Exists(kept.Dir) {
		return entries, err
	}
	path := filepath.Join(kept.Dir, store.FileName)
	p.log.Info("the local store is out of date now, and is kept as " + path + beforeKafka)
	return entries, os.Rename(path, path+beforeKafka)
}
