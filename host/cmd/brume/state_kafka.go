package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/repartition"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// An editor changes a pipeline's state, wherever that is.
type editor interface {
	Drop(ctx context.Context, node string) (*admin.Node, error)
	Keep(ctx context.Context, node string) error
	Rename(ctx context.Context, from, to string, kind manifest.Kind) error
	Discard(context.Context, admin.Filter) (int, error)
}

type localEditor struct{ *store.Local }

func (e localEditor) Drop(_ context.Context, node string) (*admin.Node, error) {
	return admin.Drop(e.Local, node)
}

func (e localEditor) Keep(_ context.Context, node string) error { return admin.Keep(e.Local, node) }

func (e localEditor) Rename(ctx context.Context, from, to string, kind manifest.Kind) error {
	return admin.Rename(ctx, e.Local, from, to, kind)
}

func (e localEditor) Discard(_ context.Context, filter admin.Filter) (int, error) {
	return admin.Discard(e.Local, filter)
}

// withGathered gives use the partitions' state as one store.
func (s *stateCLI) withGathered(ctx context.Context, use func(*store.Local) error) error {
	whole, doubles, err := s.kept.Gather(ctx)
	if err != nil {
		return err
	}
	if doubles.Count > 0 {
		s.log.Warn(describeDoubles(doubles) + "; only that in the lowest partition is looked at")
	}
	return use(whole)
}

func describeDoubles(d repartition.Doubles) string {
	return fmt.Sprintf("keys with state in more than one partition: %s, such as %.80q of %s, "+
		"as happens when records have no key or producers change their rule",
		console.Count(d.Count), d.Key, d.Node)
}

func (s *stateCLI) exportKafka(ctx context.Context, file string, keepOne, setAside bool) error {
	whole, doubles, err := s.kept.GatherWhole(ctx, setAside)
	switch {
	case err != nil:
		return err
	case doubles.Count > 0 && !keepOne:
		return usageError("%s; a savepoint holds one state for a key, so add --keep-one to take that in the lowest "+
			"partition", describeDoubles(doubles))
	case doubles.Count > 0:
		s.log.Warn(describeDoubles(doubles) + "; taking that in the lowest partition")
	}
	return s.export(whole, file)
}

// importKafka loads the actors, since where keys go depends on them.
func (s *stateCLI) importKafka(ctx context.Context, from io.Reader, partitioner string, replace bool) (int64, error) {
	how := kafkastate.Import{Replace: replace}
	if rule, ok := kafka.RuleNamed(partitioner); ok {
		how.Rule = &rule
	} else if partitioner != "" {
		return 0, admin.InvalidChange(fmt.Sprintf("--partitioner is %q; choose from %s",
			partitioner, strings.Join(kafka.RuleNames, ", ")))
	}
	p, err := s.load(ctx)
	if err != nil {
		return 0, err
	}
	defer p.Close()
	return p.ImportShared(ctx, s.kept, from, how)
}
