package avro

import (
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/registry"
)

// newRegistry returns nil if f names no registry.
func newRegistry(f record.Format, cacheDir string) (*registry.Client[*Schema], error) {
	return registry.New(registry.Language[*Schema]{
		Name: "Avro", Type: sr.TypeAvro, Join: merge,
		Parse: func(text string) (*Schema, error) { return Parse(text, f.MaxDepth) },
	}, f, cacheDir)
}

// merge writes the last schema with the definitions that it takes from the others.
func merge(parts []registry.Part) (string, error) {
	if len(parts) == 1 {
		return parts[0].Text, nil
	}
	var cache avro.SchemaCache
	var last *avro.Schema
	for _, part := range parts {
		var err error
		if last, err = cache.Parse(part.Text, laxNames); err != nil {
			return "", err
		}
	}
	whole, err := last.Root().Schema(laxNames)
	if err != nil {
		return "", err
	}
	return whole.String(), nil
}
