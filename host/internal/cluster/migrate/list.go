package migrate

import (
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
)

// Migrations lists what the marks say.
func (h *Migrator) Migrations() ([]client.Migration, error) {
	h.mu.Lock()
	dirs, lastErrors := maps.Clone(h.dirs), maps.Clone(h.lastErrors)
	h.mu.Unlock()
	all := []client.Migration{}
	for _, name := range slices.Sorted(maps.Keys(dirs)) {
		mark, err := ownership.Read(dirs[name])
		if err == nil && mark.Out != nil && mark.Out.Stage == ownership.Released {
			// Whoever sees a release may carry it to the target, so no power cut may undo it.
			err = disk.OS.SyncDir(dirs[name])
		}
		if err != nil {
			return nil, err
		}
		if in := mark.In; in != nil {
			all = append(all, client.Migration{
				ID: in.ID, Pipeline: name, Stage: client.Stage(in.Stage), Peer: in.From, Trouble: lastErrors[in.ID],
			})
		}
		if out := mark.Out; out != nil {
			all = append(all, client.Migration{
				ID: out.To.Ticket.ID, Pipeline: name, Stage: client.Stage(out.Stage), Peer: out.To.URL,
				Trouble: lastErrors[out.To.Ticket.ID],
			})
		}
	}
	return all, nil
}

// find returns a migration that is still its pipeline's latest.
func (h *Migrator) find(id string) (client.Migration, bool, error) {
	all, err := h.Migrations()
	if i := slices.IndexFunc(all, func(m client.Migration) bool { return m.ID == id }); i >= 0 {
		return all[i], true, nil
	}
	return client.Migration{}, false, err
}

// setLastError notes what holds up a migration, or with nil that nothing does.
func (h *Migrator) setLastError(id string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if delete(h.lastErrors, id); err != nil {
		h.lastErrors[id] = err.Error()
	}
}
