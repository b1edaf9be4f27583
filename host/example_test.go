package host_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/brume-edge/brume/host"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// total keeps a running sum for each key.
type total struct {
	kwh actor.Field
	sum actor.State[float64]
}

func (a *total) Setup(s *actor.Setup) error {
	a.kwh, a.sum = s.Field("kwh"), actor.NewState[float64](s, "sum")
	return nil
}

func (a *total) Receive(ctx *actor.Context, rec actor.Record) error {
	kwh, err := rec.Float(a.kwh)
	if err != nil {
		return err
	}
	sum := a.sum.Get(ctx) + kwh
	a.sum.Set(ctx, sum)
	ctx.Emit().String("meter", rec.Key()).Float("total", sum).Send()
	return nil
}

// The pipeline reads standard input, keyed by meter, into an actor with use = "total", and prints what that emits.
func Example() {
	h := host.New(host.Options{
		Actors: map[string]func() actor.Actor{"total": func() actor.Actor { return &total{} }},
		Stdin: strings.NewReader(`{"meter": "a", "kwh": 1.5}
{"meter": "b", "kwh": 0.25}
{"meter": "a", "kwh": 2}`),
	})
	defer h.Close()

	ctx := context.Background()
	p, err := h.Load(ctx, "testdata/total.toml")
	if err != nil {
		log.Fatal(err)
	}
	if err := h.Run(ctx, p); err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Stats().In, "records read")
	// Output:
	// {"meter":"a","total":1.5}
	// {"meter":"b","total":0.25}
	// {"meter":"a","total":3.5}
	// 3 records read
}
