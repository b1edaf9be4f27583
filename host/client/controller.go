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
}

var adapterOptions = []string{"url", "name", "token_env", "ca"}

// LoadController reads a TOML file of [operator.NAME] tables. The timeout is that of Options.
func LoadController(file string, timeout time.Duration) (Controller, error) {
	var table struct {
		Operator map[string]struct {
			URL      string `toml:"url"`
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
	controller, clients := Controller{}, map[Options]*Client{}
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
		if clients[o] == nil {
			if clients[o], err = New(o); err != nil {
				return nil, fmt.Errorf("%s: operator.%s: %w", file, name, err)
			}
		}
		controller[name] = Route{clients[o], cmp.Or(entry.Name, name)}
	}
	return controller, nil
}

// OperatorNames asks all of the engines at once. It returns the table's operators
// that they have, and beside those an error for each of the others.
func (c Controller) OperatorNames(ctx context.Context) ([]string, error) {
	names := slices.Sorted(maps.Keys(c))
	lists := map[*Client]func() ([]string, error){}
	failures := make([]error, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		route := c[name]
		if lists[route.Client] == nil {
			lists[route.Client] = sync.OnceValues(func() ([]string, error) { return route.Client.OperatorNames(ctx) })
		}
		list := lists[route.Client]
		asking.Go(func() {
			known, err := list()
			if err == nil && !slices.Contains(known, route.Name) {
				// An engine may take more names than it lists, as Brume does PIPELINE/NAME.
				_, err = route.Client.Parallelism(ctx, route.Name)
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
		return route, &Error{
			Status: http.StatusNotFound, Message: fmt.Sprintf("the table has no operator %q%s", operator, hint),
		}
	}
	return route, nil
}

// Latency asks the operator's engine.
func (c Controller) Latency(ctx context.Context, operator string, of LatencyType) (time.Duration, error) {
	route, err := c.route(operator)
	if err != nil {
		return 0, err
	}
	return route.Client.Latency(ctx, route.Name, of)
}

// Parallelism asks the operator's engine.
func (c Controller) Parallelism(ctx context.Context, operator string) (int, error) {
	route, err := c.route(operator)
	if err != nil {
		return 0, err
	}
	return route.Client.Parallelism(ctx, route.Name)
}

// SetParallelism tells the operator's engine.
func (c Controller) SetParallelism(ctx context.Context, operator string, n int) error {
	route, err := c.route(operator)
	if err != nil {
		return err
	}
	return route.Client.SetParallelism(ctx, route.Name, n)
}
