package benthos

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

const noResources = "it needs a Benthos resource, which a pipeline cannot declare"

// unsupported says why a stock component cannot work in Brume, or is empty if it can.
func unsupported(kind Kind, name string) string {
	switch string(kind) + " " + name {
	case "input resource", "output resource", "processor resource", "processor rate_limit":
		return noResources
	case "output cache", "processor cache", "processor cached":
		return noResources + "; keep state in an actor"
	case "processor dedupe":
		return noResources + "; use an input's dedupe option"
	case "input dynamic", "output dynamic":
		return "it is set up through Benthos's own HTTP server, which never listens"
	case "input inproc", "output inproc":
		return "nodes are joined with from"
	case "output sync_response", "processor sync_response":
		return "a request is answered at the commit, before any output"
	case "processor crash":
		return "it would end every pipeline in the process; use throw() in a mapping"
	}
	return ""
}

// anonymous is an option that Brume adds to the http_server output.
var anonymous = Field{
	Name: "allow_anonymous", Type: TypeBool, Default: json.RawMessage("false"),
	Help: "Lets anyone who can reach the address take records. Off loopback it is required.",
}

// stock applies what Brume knows of a stock component to its converted options.
func (c *checker) stock(kind Kind, name string, path []string, options map[string]any) {
	// An option that was reported has been left out, and must not be reported again as missing.
	reported := func(option string) bool {
		return slices.ContainsFunc(c.reported, func(at []string) bool {
			return within(at, pipeline.Below(path, option))
		})
	}
	if limit, _ := options["rate_limit"].(string); limit != "" {
		c.fail(pipeline.Below(path, "rate_limit"), "does not work in Brume: %s", noResources)
	}
	switch address, _ := options["address"].(string); {
	case name == "http_server" && address == "" && !reported("address"):
		c.fail(path, `address is missing, so nothing would listen; add one such as address = "127.0.0.1:4195"`)
	case name == "http_server":
		if address != "" && !connector.IsLoopback(address) && options[anonymous.Name] != true {
			c.fail(pipeline.Below(path, "address"), "other machines can reach %s, and it has no login; "+
				"beside it, add allow_anonymous = true to let anyone take records", address)
		}
		delete(options, anonymous.Name)
	case options["network"] == "unix" && address != "" && address[0] != '@':
		options["address"] = c.env.Path(address)
	}
	if schema, _ := options["schema_path"].(string); name == "json_schema" {
		if file, ok := strings.CutPrefix(schema, "file://"); ok && !strings.HasPrefix(file, "/") {
			// The loader reads a plus sign as a space.
			options["schema_path"] = "file://" + strings.ReplaceAll((&url.URL{Path: c.env.Dir}).EscapedPath(),
				"+", "%2B") + "/" + file
		}
	}
	switch kind {
	case KindInput:
		c.endless = c.endless || !c.catalog.own.Capabilities(kind, name).Finite.Holds(options)
	case KindOutput:
		if options["batching"] != nil {
			c.fail(pipeline.Below(path, "batching"),
				"a batch would never fill, since a stock output gets one record at a time; remove it")
		}
		if name == "http_client" && options != nil {
			c.addHeaders(options)
		}
		c.requireEvidence(name, path, options)
	}
}

// addHeaders has http_client send a record's ID and its type, unless the user has set those headers.
func (c *checker) addHeaders(options map[string]any) {
	headers, _ := options["headers"].(map[string]any)
	if headers == nil {
		headers = map[string]any{}
		options["headers"] = headers
	}
	add := func(name, value string) {
		for written := range maps.Clone(headers) {
			if strings.EqualFold(written, name) {
				value = headers[written].(string)
				delete(headers, written) // Benthos knows Content-Type in this spelling only.
			}
		}
		headers[name] = value
	}
	if c.env.IDField == "" {
		add(stream.IDName, "${! @"+stream.IDName+" }")
	}
	add("Content-Type", formats.Of(c.env.Format).ContentType)
}

// inert reports whether making a processor only compiles its options, so that a check may do it.
func inert(name string) bool {
	return slices.Contains([]string{"jq", "jmespath", "grok", "parse_log", "compress", "decompress", "unarchive"}, name)
}

// try makes a processor and drops it.
func (c *checker) try(path []string, config map[string]any) {
	parsed, err := c.parseField(service.NewProcessorField(holder), config)
	if err == nil {
		var processor *service.OwnedProcessor
		if processor, err = parsed.FieldProcessor(holder); err == nil {
			err = processor.Close(context.Background())
		}
	}
	if err != nil {
		c.fail(path, "%v", cause(err))
	}
}
