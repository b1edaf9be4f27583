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
	"github.com/brume-edge/brume/host/internal/state/store"
)

// kafkaState is the storedState in a changelog topic.
type kafkaState struct {
	*stateCLI
	*kafkastate.State
}

func (s kafkaState) place(string) string { return "topic " + s.Topic() }

func (s kafkaState) edit(_ context.Context, use func(editor) error) error { return use(s.State) }

func (s kafkaState) describe(_ *store.Local, sum *stateSummary) (string, error) {
	sum.Topic, sum.Partitions, sum.ID = s.Topic(), s.Tasks(), "" // Each partition has an ID of its own.
	return fmt.Sprintf("topic %s: %d partitions", sum.Topic, sum.Partitions), nil
}

func (s kafkaState) view(ctx context.Context, use func(*store.Local) error) error {
	whole, doubles, err := s.Gather(ctx)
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

func (s kafkaState) export(ctx context.Context, flags exportFlags, write func(*store.Local) error) error {
	whole, doubles, err := s.GatherWhole(ctx, flags.setAside)
	switch {
	case err != nil:
		return err
	case doubles.Count > 0 && !flags.keepOne:
		return usageError("%s; a savepoint holds one state for a key, so add --keep-one to take that in the lowest "+
			"partition", describeDoubles(doubles))
	case doubles.Count > 0:
		s.log.Warn(describeDoubles(doubles) + "; taking that in the lowest partition")
	}
	return write(whole)
}

// restore loads the actors, since where keys go depends on them.
func (s kafkaState) restore(ctx context.Context, flags importFlags, savepoint io.Reader) (int64, error) {
	how := kafkastate.Import{Replace: flags.replace}
	if rule, ok := kafka.RuleNamed(flags.partitioner); ok {
		how.Rule = &rule
	} else if flags.partitioner != "" {
		return 0, admin.InvalidChange(fmt.Sprintf("--partitioner is %q; choose from %s",
			flags.partitioner, strings.Join(kafka.RuleNames, ", ")))
	}
	p, err := s.load(ctx)
	if err != nil {
		return 0, err
	}
	defer p.Close()
	return s.ImportPipeline(ctx, p, savepoint, how)
}
