package main

import (
	"os"
	"os/exec"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

// gateways are the nodes of a site. Only the first has the pipeline's files, and so is its first owner.
var gateways = []string{"gw1", "gw2", "gw3"}

// A meshSite is three nodes with the default settings, on loopback.
type meshSite struct {
	*rig.Mesh
	standbys []*rig.Process
}

// newMeshSite starts the standbys, and returns the command of the node that lists NAME.toml. The caller stops the site.
func (l *lab) newMeshSite(name string) (*meshSite, *exec.Cmd, error) {
	dir, err := os.MkdirTemp(l.dir, "site")
	if err != nil {
		return nil, nil, err
	}
	s := &meshSite{}
	if s.Mesh, err = rig.NewMesh(l.brume, dir, gateways...); err != nil {
		return nil, nil, err
	}
	if err := s.Write(gateways[0], `pipelines = ["../`+name+`.toml"]`); err != nil {
		return nil, nil, err
	}
	for _, gateway := range gateways[1:] {
		var p *rig.Process
		if err = s.Write(gateway); err == nil {
			p, err = rig.Start(l.command(l.brume, "node", s.File(gateway)))
		}
		if err != nil {
			s.stop()
			return nil, nil, err
		}
		s.standbys = append(s.standbys, p)
	}
	return s, l.command(l.brume, "node", s.File(gateways[0])), nil
}

// stop returns the CPU time that the standbys have used.
func (s *meshSite) stop() (cpu time.Duration) {
	for _, p := range s.standbys {
		p.Kill()
		cpu += cpuTime(p)
	}
	return cpu
}
