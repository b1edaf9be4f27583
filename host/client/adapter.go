package client

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"
)

// An Adapter has the four calls that steer any engine. Client, Flink and Controller are adapters.
type Adapter interface {
	OperatorNames(ctx context.Context) ([]string, error)
	Latency(ctx context.Context, operator string, of LatencyType) (time.Duration, error)
	Parallelism(ctx context.Context, operator string) (int, error)
	SetParallelism(ctx context.Context, operator string, n int) error
}

// required makes an adapter call and takes one member of its answer. Other engines answer these
// too, and one that leaves the member out must not seem to have said zero.
func required[T any](
	ctx context.Context, c *Client, r request, name string, pick func(adapterAnswer) *T,
) (none T, _ error) {
	answer, err := call[adapterAnswer](ctx, c, r)
	if err != nil {
		return none, err
	}
	if pick(answer) == nil {
		return none, fmt.Errorf("%s gave an answer without %q", c.url, name)
	}
	return *pick(answer), nil
}

type adapterAnswer struct {
	Operators   *[]string      `json:"operators"`
	Latency     *time.Duration `json:"latency_ns"`
	Parallelism *int           `json:"parallelism"`
}

// OperatorNames lists the engine's operators. Where two pipelines use a name, Brume gives PIPELINE/NAME.
func (c *Client) OperatorNames(ctx context.Context) ([]string, error) {
	return required(ctx, c, get("/v1/getalloperators"), "operators", func(a adapterAnswer) *[]string {
		return a.Operators
	})
}

// Latency returns one figure of an operator's recent latency.
func (c *Client) Latency(ctx context.Context, operator string, of LatencyType) (time.Duration, error) {
	query := url.Values{"operator": {operator}, "type": {string(of)}}
	return required(ctx, c, get("/v1/getlatency?"+query.Encode()), "latency_ns", func(a adapterAnswer) *time.Duration {
		return a.Latency
	})
}

// Parallelism returns an operator's number of instances.
func (c *Client) Parallelism(ctx context.Context, operator string) (int, error) {
	query := url.Values{"operator": {operator}}
	return required(ctx, c, get("/v1/getoperatorparallelism?"+query.Encode()), "parallelism",
		func(a adapterAnswer) *int { return a.Parallelism })
}

// SetParallelism gives an operator n instances.
func (c *Client) SetParallelism(ctx context.Context, operator string, n int) error {
	query := url.Values{"operator": {operator}, "parallelism": {strconv.Itoa(n)}}
	r := request{method: "POST", path: "/v1/setoperatorparallelism?" + query.Encode()}
	got, err := required(ctx, c, r, "parallelism", func(a adapterAnswer) *int { return a.Parallelism })
	if err == nil && got != n {
		return fmt.Errorf("%s has set the parallelism to %d, not %d", c.url, got, n)
	}
	return err
}
