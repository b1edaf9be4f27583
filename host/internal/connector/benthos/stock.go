package benthos

import (
	"strings"

	// The stock components. They register themselves in Benthos's global environment.
	_ "github.com/redpanda-data/benthos/v4/public/components/io"
	_ "github.com/redpanda-data/benthos/v4/public/components/pure"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
)

// Stock returns what Brume knows of Benthos's own components. One that is not here, such as one that a later Benthos
// or an embedding program adds, has the zero Capabilities.
func Stock() connector.Stock {
	type roles = map[string]connector.Role
	const movable, inherited = connector.Movable, connector.Inherited
	wrapper := connector.Capabilities{Migration: movable, Delivery: inherited}
	inputWrapper := connector.Capabilities{Migration: movable, Delivery: inherited, Finite: connector.Always}
	socket := connector.Capabilities{Migration: movable, Roles: roles{"address": connector.Socket}}
	return connector.Stock{
		KindInput: withMovable(`http_client websocket`, map[string]connector.Capabilities{
			"batched": inputWrapper, "broker": inputWrapper, "sequence": inputWrapper,
			"read_until": {Migration: movable, Delivery: inherited, Finite: func(options pipeline.Table) bool {
				return options["restart_input"] != true
			}},
			"csv": {
				Migration: connector.HostBound, Delivery: connector.AtLeastOnce, Roles: roles{"paths": connector.Glob},
				Finite: connector.Always, ReadsFiles: connector.Always,
			},
			"generate": {Migration: movable, Finite: connector.HasCount},
			"socket":   socket,
		}),
		KindOutput: withMovable(`drop drop_on websocket`, map[string]connector.Capabilities{
			"broker": wrapper, "reject_errored": wrapper, "retry": wrapper, "switch": wrapper,
			"fallback":    {Migration: movable, Delivery: inherited, Bare: true},
			"reject":      {Migration: movable, Bare: true},
			"inproc":      {Bare: true},
			"http_client": {Migration: movable, Delivery: connector.AtLeastOnce},
			"http_server": {Migration: movable, Sharing: connector.Unshareable},
			"socket":      socket,
		}),
		KindProcessor: withMovable(`archive benchmark bloblang bounds_check branch catch compress for_each group_by
			group_by_value http insert_part jmespath jq log mapping metric mutation noop parallel parse_log processors
			retry select_parts sleep split switch try unarchive while workflow`, map[string]connector.Capabilities{
			"grok": {
				Migration: movable, Roles: roles{"pattern_paths": connector.Glob},
				HostOnly: map[string]string{"pattern_paths": "read patterns from files; use pattern_definitions"},
			},
		}),
		KindScanner: withMovable(`chunker csv decompress json_array json_documents lines re_match skip_bom switch tar
			to_the_end`, map[string]connector.Capabilities{}),
	}
}

// withMovable adds to the others the components of which it need only be said that they may move.
func withMovable(names string, others map[string]connector.Capabilities) map[string]connector.Capabilities {
	for name := range strings.FieldsSeq(names) {
		others[name] = connector.Capabilities{Migration: connector.Movable}
	}
	return others
}
