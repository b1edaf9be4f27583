package lab

import (
	"os"
	"os/exec"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

// Gateways are the members of a site. Only the first has the pipeline's files, and so is its first owner.
var Gateways = []string{"gw1", "gw2", "gw3"}

// A MeshSite is three members with the default settings, on loopback.
type MeshSite struct {
	*rig.Mesh
	Standbys []*rig.Process
}

// NewMeshSite starts the standbys, and returns the command of the member that lists NAME.toml. The caller stops the
// site.
func (l *Lab) NewMeshSite(name string) (*MeshSite, *exec.Cmd, error) {
	dir, err := os.MkdirTemp(l.Dir, "site")
	if err != nil {
		return nil, nil, err
	}
	s := &MeshSite{}
	if s.Mesh, err = rig.NewMesh(l.Brume, dir, Gateways...); err != nil {
		return nil, nil, err
	}
	if err := s.Write(Gateways[0], `pipelines = ["../`+name+`.toml"]`); err != nil {
		return nil, nil, err
	}
	for _, gateway := range Gateways[1:] {
		var p *rig.Process
		if err = s.Write(gateway); err == nil {
			p, err = rig.Start(l.Command(l.Brume, "node", s.File(gateway)))
		}
		if err != nil {
			s.Stop()
			return nil, nil, err
		}
		s.Standbys = append(s.Standbys, p)
	}
	return s, l.Command(l.Brume, "node", s.File(Gateways[0])), nil
}

// Stop returns the CPU time that the standbys have used.
func (s *MeshSite) Stop() (cpu time.Duration) {
	for _, p := range s.Standbys {
		p.Kill()
		cpu += CPUTime(p)
	}
	return cpu
}
