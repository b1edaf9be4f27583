package benthos

import (
	"context"
	"errors"
	"slices"

	"github.com/redpanda-data/benthos/v4/public/bloblang"
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
)

// Benthos counts two kinds of record as delivered that are not: one that no case of a switch takes, and one that
// an output's processors have failed on, which it sends as it was. A processor that a pipeline cannot name makes
// dead letters of them. An error would not do, since a broker or a retry around the output would try for ever.
const deadLetterName = "brume_dead_letter"

var deadLetterSpec = service.NewConfigSpec().Fields(
	service.NewBoolField("unmatched").Default(false),
	// taken has the checks of the cases that take a record and let it continue.
	service.NewStringListField("taken").Default([]any{}),
)

var errUnmatched = errors.New(
	"no case of the switch takes this record; to drop such records, end cases with { output.drop = {} }")

// deadLetterUnmatched adds a last case to a switch, unless the pipeline has chosen what becomes of such records.
func deadLetterUnmatched(_ *checker, _ []string, options map[string]any) {
	cases, _ := options["cases"].([]any)
	taken := []any{}
	for _, item := range cases {
		entry, _ := item.(map[string]any)
		if check, _ := entry["check"].(string); check == "" {
			return
		} else if entry["continue"] == true {
			taken = append(taken, check)
		}
	}
	if options["strict_mode"] == nil {
		last := map[string]any{deadLetterName: map[string]any{"unmatched": true, "taken": taken}}
		options["cases"] = append(cases, map[string]any{
			"output": map[string]any{"drop": map[string]any{}, "processors": []any{last}},
		})
	}
}

// deadLetterFailed ends an output's processors with one that catches the records that they have failed on.
func deadLetterFailed(config map[string]any) {
	processors, _ := config["processors"].([]any)
	config["processors"] = append(processors, map[string]any{deadLetterName: map[string]any{}})
}

type deadLetterer struct {
	*node
	unmatched bool
	taken     []*bloblang.Executor
}

func (n *node) newDeadLetterer(conf *service.ParsedConfig, _ *service.Resources) (service.Processor, error) {
	unmatched, err1 := conf.FieldBool("unmatched")
	checks, err2 := conf.FieldStringList("taken")
	s := &deadLetterer{node: n, unmatched: unmatched}
	for _, check := range checks {
		executor, err := n.bloblang().Parse(check)
		if err != nil {
			return nil, err
		}
		s.taken = append(s.taken, executor)
	}
	return s, errors.Join(err1, err2)
}

func (*deadLetterer) Close(context.Context) error { return nil }

func (s *deadLetterer) Process(_ context.Context, msg *service.Message) (service.MessageBatch, error) {
	why := msg.GetError()
	if s.unmatched {
		why = errUnmatched
	}
	if why == nil || slices.ContainsFunc(s.taken, func(check *bloblang.Executor) bool {
		passed, _ := connector.Query(msg, check)
		return passed == true
	}) {
		return service.MessageBatch{msg}, nil
	}
	s.unsent.Store(&why)
	return nil, nil
}
