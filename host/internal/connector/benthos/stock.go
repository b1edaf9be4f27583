package benthos

import (
	"slices"
	"strings"

	// The stock components. They register themselves in Benthos's global environment.
	_ "github.com/redpanda-data/benthos/v4/public/components/io"
	_ "github.com/redpanda-data/benthos/v4/public/components/pure"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
)

// stockRules are what Brume knows of one of Benthos's own components.
type stockRules struct {
	// unsupported says why it cannot work in Brume.
	unsupported string
	// unconfirmed says why an output has no evidence that a record has arrived.
	unconfirmed string
	// routesFailures marks an output that decides itself what becomes of a record that its processors fail on.
	routesFailures bool
	// inert marks a processor whose constructor only compiles its options, so that a check may call it.
	inert bool
	// extra lists options that Brume adds, and adjust checks and rewrites the converted options.
	extra  []Field
	adjust func(c *checker, path []string, options map[string]any)
}

type (
	can   = connector.Capabilities
	roles = map[string]connector.Role
)

const (
	noResources  = "it needs a Benthos resource, which a pipeline cannot declare"
	noHTTPServer = "it is set up through Benthos's own HTTP server, which never listens"
	noInproc     = "nodes are joined with from"
	noResponse   = "a request is answered at the commit, before any output"

	input, output, processor = connector.KindInput, connector.KindOutput, connector.KindProcessor
	movable, inherited       = connector.Movable, connector.Inherited
)

// keepFiles is the Peek of the csv input.
func keepFiles(options pipeline.Table) error {
	delete(options, "delete_on_finish")
	return nil
}

// stockTable has every stock component that Brume knows. Any other, such as one that a later Benthos or an embedding
// program adds, has no rules and the zero capabilities.
var stockTable = []struct {
	kind  connector.Kind
	names string
	can   connector.Capabilities
	rules stockRules
}{
	{input, "batched broker sequence",
		can{Migration: movable, Delivery: inherited, Finite: connector.Always, Peek: connector.AsItIs}, stockRules{}},
	{input, "read_until", can{
		Migration: movable, Delivery: inherited, Finite: readsOnce, Peek: connector.AsItIs,
	}, stockRules{}},
	{input, "csv", can{
		Migration: connector.HostBound, Delivery: connector.AtLeastOnce, Roles: roles{"paths": connector.Glob},
		Finite: connector.Always, ReadsFiles: connector.Always, Peek: keepFiles,
	}, stockRules{}},
	{input, "generate", can{Migration: movable, Finite: connector.HasCount, Peek: connector.AsItIs}, stockRules{}},
	{input, "http_client websocket", can{Migration: movable}, stockRules{}},
	{input, "socket", socketCan, stockRules{adjust: (*checker).resolveSocket}},
	{input, "dynamic", can{}, stockRules{unsupported: noHTTPServer}},
	{input, "inproc", can{Bare: true}, stockRules{unsupported: noInproc}},
	{input, "resource", can{}, stockRules{unsupported: noResources}},

	{output, "broker", wrapperCan, stockRules{routesFailures: true, adjust: failInOrder}},
	{output, "switch", wrapperCan, stockRules{routesFailures: true, adjust: deadLetterUnmatched}},
	{output, "fallback", can{Migration: movable, Delivery: inherited, Bare: true}, stockRules{routesFailures: true}},
	{output, "reject_errored", wrapperCan, stockRules{routesFailures: true}},
	{output, "retry", wrapperCan, stockRules{}},
	{output, "drop", can{Migration: movable}, stockRules{routesFailures: true}},
	{output, "drop_on", can{Migration: movable}, stockRules{}},
	{output, "reject", can{Migration: movable, Bare: true}, stockRules{}},
	{output, "http_client", can{Migration: movable, Delivery: connector.AtLeastOnce},
		stockRules{adjust: (*checker).adjustHTTPClient}},
	{output, "http_server", can{Migration: movable, Sharing: connector.Unshareable}, stockRules{
		unconfirmed: "a client that fetches a record never says that it has arrived",
		extra:       []Field{anonymous}, adjust: (*checker).checkListening,
	}},
	{output, "socket", socketCan, stockRules{
		unconfirmed: "the other end of a socket never says that a record has arrived", adjust: (*checker).resolveSocket,
	}},
	{output, "websocket", can{Migration: movable},
		stockRules{unconfirmed: "the other end of a websocket never says that a record has arrived"}},
	{output, "cache", can{}, stockRules{unsupported: noResources + "; keep state in an actor"}},
	{output, "dynamic", can{}, stockRules{unsupported: noHTTPServer}},
	{output, "inproc", can{Bare: true}, stockRules{unsupported: noInproc}},
	{output, "resource", can{}, stockRules{unsupported: noResources}},
	{output, "sync_response", can{}, stockRules{unsupported: noResponse}},

	{processor, `archive benchmark bloblang bounds_check branch catch for_each group_by group_by_value http insert_part
		log mapping metric mutation noop parallel processors retry select_parts sleep split switch try while workflow`,
		can{Migration: movable}, stockRules{}},
	{processor, "compress decompress jmespath jq parse_log unarchive",
		can{Migration: movable}, stockRules{inert: true}},
	{processor, "grok", can{
		Migration: movable, Roles: roles{"pattern_paths": connector.Glob},
		HostOnly: map[string]string{"pattern_paths": "read patterns from files; use pattern_definitions"},
	}, stockRules{inert: true}},
	{processor, "json_schema", can{}, stockRules{adjust: (*checker).resolveSchema}},
	{processor, "cache cached", can{}, stockRules{unsupported: noResources + "; keep state in an actor"}},
	{processor, "dedupe", can{}, stockRules{unsupported: noResources + "; use an input's dedupe option"}},
	{processor, "rate_limit resource", can{}, stockRules{unsupported: noResources}},
	{processor, "sync_response", can{}, stockRules{unsupported: noResponse}},
	{processor, "crash", can{},
		stockRules{unsupported: "it would end every pipeline in the process; use throw() in a mapping"}},

	{connector.KindScanner, `chunker csv decompress json_array json_documents lines re_match skip_bom switch tar
		to_the_end`, can{Migration: movable}, stockRules{}},
}

var (
	wrapperCan = can{Migration: movable, Delivery: inherited}
	socketCan  = can{Migration: movable, Roles: roles{"address": connector.Socket}}
)

func readsOnce(options pipeline.Table) bool { return options["restart_input"] != true }

// Stock returns the capabilities of Benthos's own components, for a registry.
func Stock() connector.Stock {
	stock := connector.Stock{}
	for _, row := range stockTable {
		if stock[row.kind] == nil {
			stock[row.kind] = map[string]connector.Capabilities{}
		}
		for name := range strings.FieldsSeq(row.names) {
			stock[row.kind][name] = row.can
		}
	}
	return stock
}

func rulesOf(kind connector.Kind, name string) stockRules {
	for _, row := range stockTable {
		if row.kind == kind && slices.Contains(strings.Fields(row.names), name) {
			return row.rules
		}
	}
	return stockRules{}
}
