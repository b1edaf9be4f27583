package wiring

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/cluster/migrate"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

// onDisk loads a pipeline of five records, and returns the folder of its store.
func onDisk(t *testing.T) (pipelines []*app.Pipeline, dir string) {
	root := t.TempDir()
	a := NewApp(app.Options{
		StateDir: root, CacheDir: root, Log: slog.New(slog.DiscardHandler),
		Stdin: strings.NewReader(strings.Repeat("{}\n", 5)),
	})
	t.Cleanup(a.Close)
	file, dir := filepath.Join(root, "p.toml"), filepath.Join(root, "p")
	must.OK(t, os.WriteFile(file, []byte("[input.in]\nstdin = {}\n[output.out]\nfrom = \"in\"\ndrop = {}\n"), 0o600))
	return []*app.Pipeline{must.Get(a.Load(t.Context(), file))(t)}, dir
}

func TestAPlainRunRefusesAStoreThatHasMoved(t *testing.T) {
	pipelines, dir := onDisk(t)
	must.Equal(t, migrate.Marked(pipelines), false)
	must.OK(t, ownership.UpdateClosed(dir, func(m *ownership.Mark) error {
		m.Out = &ownership.Departure{Stage: ownership.Left}
		return nil
	}))
	must.Equal(t, migrate.Marked(pipelines), true)

	err := app.Run(t.Context(), pipelines, nil)
	must.Fail(t, err, "it was moved")
	must.Equal(t, errors.As(err, new(ownership.Elsewhere)), true)
	must.OK(t, must.Get(store.Open(dir))(t).Close()) // The refusal has released its lock.
}

// pairs is an output that asks for two records a write at most, and notes how many it gets.
type pairs struct {
	stream.Output
	writes []int
}

func (*pairs) MaxRecords() int { return 2 }

func (p *pairs) Write(ctx context.Context, records []stream.Outgoing) (stream.Progress, error) {
	p.writes = append(p.writes, len(records))
	return p.Output.Write(ctx, records)
}

func TestAnOutputsLimitHoldsInAPipelineThatCanMigrate(t *testing.T) {
	pipelines, _ := onDisk(t)
	out := &pairs{Output: pipelines[0].Outputs[0]}
	pipelines[0].Outputs[0] = out
	must.OK(t, migrate.New(pipelines[0].App(), nil, nil).Run(t.Context(), pipelines, nil))
	if slices.Max(out.writes) > 2 {
		t.Errorf("the writes had %v records", out.writes)
	}
}
