package benthos

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
)

// stock applies a stock component's rules to its converted options, which are nil if it takes no table.
func (c *checker) stock(kind connector.Kind, component Component, path []string, options map[string]any) {
	if limit, _ := options["rate_limit"].(string); limit != "" {
		c.fail(pipeline.Below(path, "rate_limit"), "does not work in Brume: %s", noResources)
	}
	if kind == connector.KindInput && !component.Capabilities.Finite.Holds(options) {
		c.endless = true
	}
	if kind == connector.KindOutput && options["batching"] != nil {
		c.fail(pipeline.Below(path, "batching"),
			"a batch would never fill, since a stock output gets one record at a time; remove it")
	}
	c.requireEvidence(path, component.unconfirmed)
	if component.adjust != nil && options != nil {
		component.adjust(c, path, options)
	}
}

// requireEvidence refuses an output that would report records as delivered with no evidence, if why is not empty.
func (c *checker) requireEvidence(path []string, why string) {
	if why != "" && !c.bestEffort {
		c.fail(path, `%s, so records can be lost unnoticed; `+
			`to accept that, add delivery = "best_effort" to [output.%s]`, why, c.env.Node)
	}
}

// anonymous is an option that Brume adds to the http_server output.
var anonymous = Field{
	Name: "allow_anonymous", Type: TypeBool, Default: json.RawMessage("false"),
	Help: "Lets anyone who can reach the address take records. Off loopback it is required.",
}

func (c *checker) checkListening(path []string, options map[string]any) {
	at := pipeline.Below(path, "address")
	// An address that was reported has been left out, and must not be reported again as missing.
	reported := slices.ContainsFunc(c.reported, func(other []string) bool { return within(other, at) })
	switch address, _ := options["address"].(string); {
	case address == "" && !reported:
		c.fail(path, `address is missing, so nothing would listen; add one such as address = "127.0.0.1:4195"`)
	case address != "" && !connector.IsLoopback(address) && options[anonymous.Name] != true:
		c.fail(at, "other machines can reach %s, and it has no login; "+
			"beside it, add allow_anonymous = true to let anyone take records", address)
	}
	delete(options, anonymous.Name)
}

// resolveSocket starts a socket's relative path at the pipeline's folder.
func (c *checker) resolveSocket(_ []string, options map[string]any) {
	if address, _ := options["address"].(string); options["network"] == "unix" && !strings.HasPrefix(address, "@") {
		options["address"] = c.env.Path(address)
	}
}

// resolveSchema does the same for a JSON Schema.
func (c *checker) resolveSchema(_ []string, options map[string]any) {
	schema, _ := options["schema_path"].(string)
	if file, ok := strings.CutPrefix(schema, "file://"); ok && !strings.HasPrefix(file, "/") {
		dir := (&url.URL{Path: c.env.Dir}).EscapedPath()
		// The loader reads a plus sign as a space.
		options["schema_path"] = "file://" + strings.ReplaceAll(dir, "+", "%2B") + "/" + file
	}
}

// failInOrder has a broker write to one output after another. With fan_out_fail_fast, when one output fails just as
// the last other succeeds, Benthos can report the success first.
func failInOrder(_ *checker, _ []string, options map[string]any) {
	if options["pattern"] == "fan_out_fail_fast" {
		options["pattern"] = "fan_out_sequential_fail_fast"
	}
}

// try makes a processor and drops it.
func (c *checker) try(path []string, config map[string]any) {
	made, err := build(c.node, service.NewProcessorField, (*service.ParsedConfig).FieldProcessor, config)
	if err == nil {
		err = made.Close(context.Background())
	}
	if err != nil {
		c.fail(path, "%v", err)
	}
}
