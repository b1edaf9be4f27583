package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/brume-edge/brume/host/internal/base/suggest"
)

// A Controller is a table from operators to the engines that run them, and forwards each call.
type Controller map[string]Route

// A Route says where an operator runs, and its name there.
type Route struct {
	Client *Client
	Name   string
	// Adapter takes the place of Client for an engine with an API of its own, such as a *Flink.
	// It must be comparable, as a pointer is.
	Adapter Adapter
}

func (r Route) engine() Adapter {
	if r.Adapter != nil {
		return r.Adapter
	}
	return r.Client
}

// An engineAddress is what the routes to one engine have in common.
type engineAddress struct {
	kind string
	Options
}

func (a engineAddress) route() (route Route, err error) {
	switch a.kind {
	case "brume":
		route.Client, err = New(a.Options)
	case "flink":
		route.Adapter, err = NewFlink(a.Options)
	default:
		err = fmt.Errorf("engine = %q is unknown%s", a.kind, suggest.Hint(a.kind, []string{"brume", "flink"}))
	}
	return route, err
}

var adapterOptions = []string{"url", "engine", "name", "token_env", "ca"}

// LoadController reads a TOML file of [operator.NAME] tables. The timeout is that of Options.
func LoadController(file string, timeout time.Duration) (Controller, error) {
	var table struct {
		Operator map[string]struct {
			URL      string `toml:"url"`
			Engine   string `toml:"engine"`
			Name     string `toml:"name"`
			TokenEnv string `toml:"token_env"`
			CA       string `toml:"ca"`
		} `toml:"operator"`
	}
	meta, err := toml.DecodeFile(file, &table)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		key, known := unknown[0], adapterOptions
		word := key[len(key)-1]
		if key[0] != "operator" {
			word, known = key[0], []string{"operator"}
		}
		return nil, fmt.Errorf("%s: %s is unknown%s", file, key, suggest.Hint(word, known))
	}
	if len(table.Operator) == 0 {
		return nil, fmt.Errorf("%s names no operator; add an [operator.NAME] table with a url", file)
	}
	controller, engines := Controller{}, map[engineAddress]Route{}
	for _, name := range slices.Sorted(maps.Keys(table.Operator)) {
		entry := table.Operator[name]
		o := Options{URL: entry.URL, Token: os.Getenv(entry.TokenEnv), CAFile: entry.CA, Timeout: timeout}
		if entry.TokenEnv != "" && o.Token == "" {
			// The value is left out, in case it is the token itself.
			return nil, fmt.Errorf("%s: operator.%s: the variable that token_env names is not set", file, name)
		}
		if o.CAFile != "" && !filepath.IsAbs(o.CAFile) {
			o.CAFile = filepath.Join(filepath.Dir(file), o.CAFile)
		}
		address := engineAddress{cmp.Or(entry.Engine, "brume"), o}
		route, known := engines[address]
		if !known {
			if route, err = address.route(); err != nil {
				return nil, fmt.Errorf("%s: operator.%s: %w", file, name, err)
			}
		}
		route.Name = cmp.Or(entry.Name, name)
		controller[name], engines[address] = route, route
	}
	return controller, nil
}

// OperatorNames asks all of the engines at once. It returns the table's operators
// that they have, and beside those an error for each of the others.
func (c Controller) OperatorNames(ctx context.Context) ([]string, error) {
	names := slices.Sorted(maps.Keys(c))
	lists := map[Adapter]func() ([]string, error){}
	failures := make([]error, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		route := c[name]
		engine := route.engine()
		if lists[engine] == nil {
			lists[engine] = sync.OnceValues(func() ([]string, error) { return engine.OperatorNames(ctx) })
		}
		list := lists[engine]
		asking.Go(func() {
			known, err := list()
			if err == nil && !slices.Contains(known, route.Name) {
				// An engine may take more names than it lists, as Brume does PIPELINE/NAME.
				_, err = engine.Parallelism(ctx, route.Name)
			}
			if err != nil {
				failures[i] = fmt.Errorf("%s: %w", name, err)
			}
		})
	}
	asking.Wait()
	found := []string{}
	for i, name := range names {
		if failures[i] == nil {
			found = append(found, name)
		}
	}
	return found, errors.Join(failures...)
}

func (c Controller) route(operator string) (Route, error) {
	route, ok := c[operator]
	if !ok {
		hint := suggest.Hint(operator, slices.Sorted(maps.Keys(c)))
		return route, refusal(http.StatusNotFound, "the table has no operator %q%s", operator, hint)
	}
	return route, nil
}

// Latency asks the operator's engine.
func (c Controller) Latency(ctx context.Context, operator string, of LatencyType) (time.Duration, error) {
	route, err := c.route(operator)
	if err != nil {
		return 0, err
	}
	return route.engine().Latency(ctx, route.Name, of)
}

// Parallelism asks the operator's engine.
func (c Controller) Parallelism(ctx context.Context, operator string) (int, error) {
	route, err := c.route(operator)
	if err != nil {
		return 0, err
	}
	return route.engine().Parallelism(ctx, route.Name)
}

// SetParallelism tells the operator's engine.
func (c Controller) SetParallelism(ctx context.Context, operator string, n int) error {
	route, err := c.route(operator)
	if err != nil {
		return err
	}
	return route.engine().SetParallelism(ctx, route.Name, n)
}
