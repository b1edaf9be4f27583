package client

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"
)

const (
	// tapSilence is the longest that a working tap says nothing.
	tapSilence = 2 * time.Second
	maxTapLine = 1 << 20
)

// segment also escapes dots, so that a key like ".." is not taken for a step in the path.
func segment(text string) string { return "/" + strings.ReplaceAll(url.PathEscape(text), ".", "%2E") }

func pipelinePath(pipeline string) string { return "/v1/pipelines" + segment(pipeline) }

func operatorPath(pipeline, operator string) string {
	return pipelinePath(pipeline) + "/operators" + segment(operator)
}

func get(path string) request { return request{method: "GET", path: path} }

// Pipelines describes all of the host's pipelines.
func (c *Client) Pipelines(ctx context.Context) ([]Pipeline, error) {
	return call[[]Pipeline](ctx, c, get("/v1/pipelines"))
}

// Pipeline describes one pipeline.
func (c *Client) Pipeline(ctx context.Context, pipeline string) (Pipeline, error) {
	return call[Pipeline](ctx, c, get(pipelinePath(pipeline)))
}

// Pause stops a pipeline between two batches. What it has done is still committed and delivered.
func (c *Client) Pause(ctx context.Context, pipeline string) (Pipeline, error) {
	return call[Pipeline](ctx, c, request{method: "POST", path: pipelinePath(pipeline) + "/pause", slow: true})
}

// Resume ends a pause.
func (c *Client) Resume(ctx context.Context, pipeline string) (Pipeline, error) {
	return call[Pipeline](ctx, c, request{method: "POST", path: pipelinePath(pipeline) + "/resume", slow: true})
}

// Reload has the host read a pipeline's file and modules again. If they are wrong, the old ones run on.
func (c *Client) Reload(ctx context.Context, pipeline string) (Pipeline, error) {
	return call[Pipeline](ctx, c, request{method: "POST", path: pipelinePath(pipeline) + "/reload", slow: true})
}

// Savepoint passes a savepoint of a pipeline to save, and returns its error.
func (c *Client) Savepoint(ctx context.Context, pipeline string, save func(io.Reader) error) error {
	return c.fetch(ctx, request{method: "GET", path: pipelinePath(pipeline) + "/savepoint", slow: true}, save)
}

// Failures returns a pipeline's recent failed records, oldest first.
func (c *Client) Failures(ctx context.Context, pipeline string) ([]Failure, error) {
	return call[[]Failure](ctx, c, get(pipelinePath(pipeline)+"/errors"))
}

// Operators describes a pipeline's operators.
func (c *Client) Operators(ctx context.Context, pipeline string) ([]Operator, error) {
	return call[[]Operator](ctx, c, get(pipelinePath(pipeline)+"/operators"))
}

// Operator describes one operator.
func (c *Client) Operator(ctx context.Context, pipeline, operator string) (Operator, error) {
	return call[Operator](ctx, c, get(operatorPath(pipeline, operator)))
}

// Rescale gives an operator n instances. The change outlasts a restart.
func (c *Client) Rescale(ctx context.Context, pipeline, operator string, n int) (Rescale, error) {
	return call[Rescale](ctx, c, request{
		method: "PUT", path: operatorPath(pipeline, operator) + "/parallelism",
		body: fmt.Appendf(nil, `{"parallelism":%d}`, n), contentType: "application/json",
	})
}

// Autoscale lets an operator whose file says parallelism = "auto" follow the load again after a Rescale.
func (c *Client) Autoscale(ctx context.Context, pipeline, operator string) (Rescale, error) {
	return call[Rescale](ctx, c, request{
		method: "PUT", path: operatorPath(pipeline, operator) + "/parallelism",
		body: []byte(`{"parallelism":"auto"}`), contentType: "application/json",
	})
}

// Swap puts a module in the place of an operator's code. The change outlasts a restart.
func (c *Client) Swap(ctx context.Context, pipeline, operator string, wasm []byte) (Swap, error) {
	return call[Swap](ctx, c, request{
		method: "PUT", path: operatorPath(pipeline, operator) + "/module", body: wasm,
		contentType: "application/wasm", slow: true,
	})
}

// State returns a key's values, timers and collections as a JSON object.
func (c *Client) State(ctx context.Context, pipeline, operator, key string) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, get(operatorPath(pipeline, operator)+"/state"+segment(key)))
}

// Tap passes up to rate of a node's records a second to see, until see fails or ctx ends. It returns
// nil when the pipeline stops or is reloaded. The timeout limits silence, not the whole call.
func (c *Client) Tap(ctx context.Context, pipeline, node string, rate int, see func(Sample) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := c.quick + tapSilence
	watchdog := time.AfterFunc(patience, func() { cancel(c.silentFor(patience)) })
	defer watchdog.Stop()
	body, err := c.open(ctx, get(fmt.Sprintf("%s/nodes%s/tap?rate=%d", pipelinePath(pipeline), segment(node), rate)))
	if err != nil {
		return err
	}
	defer body.Close()
	lines := bufio.NewScanner(body)
	for lines.Buffer(nil, maxTapLine); lines.Scan() && lines.Err() == nil; watchdog.Reset(patience) {
		watchdog.Stop()
		var sample Sample
		if err := json.Unmarshal(lines.Bytes(), &sample); err != nil {
			return fmt.Errorf("%s gave an answer that is not the API's: %w", c.url, err)
		}
		if err := see(sample); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("the tap on %s broke off: %w", c.url, err))
	}
	return nil
}
