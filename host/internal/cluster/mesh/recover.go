package mesh

import (
	"path/filepath"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/config"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/membership"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// Recover makes a stopped node the only member of its mesh, and returns those that it dropped.
func Recover(cfg *config.Node, a *app.App) (dropped []string, err error) {
	dir, err := a.StoreDir(&pipeline.Pipeline{})
	if err != nil {
		return nil, err
	}
	return membership.Recover(filepath.Join(dir, councilDir), cfg.Name, a.Log)
}
