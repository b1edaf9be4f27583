package migrate

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/mirror"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
)

// mirrored wraps a backend, so that its store can be copied while the pipeline runs.
type mirrored struct {
	app.Backend
	source *mirror.Source
}

func (m mirrored) Open(p *app.Pipeline) (app.Storage, error) {
	storage, err := m.Backend.Open(p)
	m.source.Store, storage.Store = storage.Store, m.source
	return storage, err
}

// mirrorOf makes a pipeline that has not started yet run on a backend, and returns where to copy its store from.
func mirrorOf(p *app.Pipeline, backend app.Backend) *mirror.Source {
	source := new(mirror.Source)
	p.SetBackend(mirrored{backend, source})
	return source
}

// storeDir returns the folder of a pipeline that can migrate, and otherwise "".
func storeDir(p *app.Pipeline) string {
	if p.Backend().Allows(app.Migrate) != nil {
		return ""
	}
	dir, _ := p.App().StoreDir(p.Spec) // Starting reports that there is none.
	return dir
}

// Marked reports whether any of the pipelines has been part of a migration. Only a Migrator can then tell the target
// how that ended, or leave out a pipeline that has gone.
func Marked(pipelines []*app.Pipeline) bool {
	return slices.ContainsFunc(pipelines, func(p *app.Pipeline) bool {
		dir := storeDir(p)
		if dir == "" {
			return false
		}
		mark, err := ownership.Read(dir)
		return err != nil || mark.In != nil || mark.Out != nil
	})
}
