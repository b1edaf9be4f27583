package benthos

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

// adjustHTTPClient has the http_client output count a record as delivered only on the server's word.
func (c *checker) adjustHTTPClient(path []string, options map[string]any) {
	c.addHeaders(options)
	backoff, given := options["backoff_on"].([]any)
	if !given {
		backoff = []any{int64(http.StatusTooManyRequests)} // Benthos's default
	}
	successful, _ := options["successful_on"].([]any)
	if options["follow_redirects"] == true {
		c.requireEvidence(path, "with follow_redirects, a 301, 302 or 303 is followed without the record")
	} else { // Benthos would count a redirect as a delivery.
		options["follow_redirects"] = false
		for status := int64(http.StatusMultipleChoices); status < http.StatusBadRequest; status++ {
			if !slices.Contains(successful, any(status)) {
				backoff = append(backoff, status)
			}
		}
	}
	// Benthos shows the status of a failure only in the text of an error, but hands over the response of a success.
	// So the statuses in drop_on pass as successes, and checkResponse makes dead letters of them.
	if refusing, _ := options["drop_on"].([]any); c.depth == 0 && len(refusing) > 0 {
		c.refusingStatuses = refusing
		delete(options, "drop_on")
		options["successful_on"], options["propagate_response"] = append(successful, refusing...), true
		backoff = slices.DeleteFunc(backoff, func(status any) bool { return slices.Contains(refusing, status) })
	}
	options["backoff_on"] = backoff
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

// checkResponse returns a stream.Refusal if the server answered with one of the refusing statuses.
func checkResponse(responses []service.MessageBatch, refusing []any) error {
	if len(responses) == 0 || len(responses[0]) == 0 {
		return errors.New("the server's multipart response has no part, so its status is not known")
	}
	response := responses[0][0]
	value, _ := response.MetaGetMut("http_status_code")
	status, ok := value.(int)
	if !ok {
		return errors.New("the status of the server's response is not known")
	}
	if !slices.Contains(refusing, any(int64(status))) {
		return nil
	}
	body, _ := response.AsBytes() // It fails only for a structured value.
	return &stream.Refusal{Cause: fmt.Errorf("HTTP request returned unexpected response code (%d): %[1]d %s, Error: %s",
		status, http.StatusText(status), strings.ReplaceAll(string(body), "\n", ""))}
}
