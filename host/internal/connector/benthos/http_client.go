package benthos

import (
	"net/http"
	"slices"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// The rules in this file keep a stock output from reporting a record as delivered when nothing says so.

// unconfirmed says why a stock output has no evidence that a record has arrived, or is empty if it has.
func unconfirmed(name string, options map[string]any) string {
	switch {
	case name == "socket", name == "websocket":
		return "the other end of a " + name + " never says that a record has arrived"
	case name == "http_server":
		return "a client that fetches a record never says that it has arrived"
	case name == "http_client" && options["follow_redirects"] == true:
		return "with follow_redirects, a 301, 302 or 303 is followed without the record"
	}
	return ""
}

// requireEvidence applies these rules to the converted options of a stock output.
func (c *checker) requireEvidence(name string, path []string, options map[string]any) {
	if why := unconfirmed(name, options); why != "" && !c.bestEffort {
		c.fail(path, `%s, so records can be lost unnoticed; `+
			`to accept that, add delivery = "best_effort" to [output.%s]`, why, c.env.Node)
	}
	switch {
	case options == nil:
	case name == "http_client" && options["follow_redirects"] != true:
		holdRedirected(options)
	case name == "switch":
		setAsideUnmatched(options)
	case name == "broker" && options["pattern"] == "fan_out_fail_fast":
		// When one output fails just as the last other succeeds, Benthos can report the success first.
		options["pattern"] = "fan_out_sequential_fail_fast"
	}
}

// holdRedirected makes a redirect a failure. Benthos would count it as a delivery.
func holdRedirected(options map[string]any) {
	statuses, given := options["backoff_on"].([]any)
	if !given {
		statuses = []any{int64(http.StatusTooManyRequests)} // Benthos's default
	}
	for status := int64(http.StatusMultipleChoices); status < http.StatusBadRequest; status++ {
		if !slices.Contains(pipeline.AsList(options["successful_on"]), any(status)) {
			statuses = append(statuses, status)
		}
	}
	options["follow_redirects"], options["backoff_on"] = false, statuses
}
