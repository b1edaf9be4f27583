package host_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"strconv"

	"github.com/brume-edge/brume/host"
)

// countdown reads the numbers from left down to 1. With state on disk, a later run goes on where this one stopped.
type countdown struct{ left int }

func (c *countdown) Start(position []byte) (err error) {
	if position != nil {
		c.left, err = strconv.Atoi(string(position))
	}
	return err
}

func (c *countdown) Read(context.Context) (host.Batch, error) {
	if c.left == 0 {
		return host.Batch{}, io.EOF
	}
	message := host.Message{Payload: fmt.Appendf(nil, `{"n": %d}`, c.left)}
	c.left--
	return host.Batch{Messages: []host.Message{message}, Position: []byte(strconv.Itoa(c.left))}, nil
}

func (*countdown) Close(context.Context) error { return nil }

type printer struct{ prefix string }

func (p printer) Write(_ context.Context, records []host.Record) (int, error) {
	for i, r := range records {
		if _, err := fmt.Println(p.prefix, string(r.Payload)); err != nil {
			return i, err
		}
	}
	return len(records), nil
}

func (printer) Close(context.Context) error { return nil }

// The pipeline has an input with countdown = { from = 3 }, a mapping that squares each number,
// and an output with printer = { prefix = "got" }.
func Example_inputAndOutput() {
	h := host.New(host.Options{
		Inputs: map[string]host.Input{"countdown": {
			Options: []host.Option{{Name: "from", Type: host.IntOption, Required: true, Help: "The first number."}},
			Finite:  true, Replayable: true,
			New: func(c host.Config) (host.Reader, error) {
				if c.Int("from") < 1 {
					return nil, c.Errorf("from", "must be 1 or more")
				}
				return &countdown{left: c.Int("from")}, nil
			},
		}},
		Outputs: map[string]host.Output{"printer": {
			Options: []host.Option{{Name: "prefix", Type: host.TextOption}},
			New:     func(c host.Config) (host.Writer, error) { return printer{c.Text("prefix")}, nil },
		}},
	})
	defer h.Close()

	ctx := context.Background()
	p, err := h.Load(ctx, "testdata/countdown.toml")
	if err != nil {
		log.Fatal(err)
	}
	if err := h.Run(ctx, p); err != nil {
		log.Fatal(err)
	}
	// Output:
	// got {"square":9}
	// got {"square":4}
	// got {"square":1}
}
