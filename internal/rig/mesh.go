package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A Mesh is the certificates, files and loopback ports of a site's members, in one folder.
// The member NAME is run with `brume node NAME.toml`, and keeps its state in the folder NAME.
type Mesh struct {
	Dir string
	// Names are the nodes that Write lists as peers.
	Names []string

	addrs   map[string]string
	proxies map[[2]string]*Proxy // by who dials whom
}

// NewMesh makes the members' certificates with the given binary. The caller closes the Mesh.
func NewMesh(brume, dir string, names ...string) (*Mesh, error) {
	cmd := exec.Command(brume, append([]string{"node", "certs", "--dir", filepath.Join(dir, "certs")}, names...)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("making certificates: %w\n%s", err, out)
	}
	m := &Mesh{Dir: dir, Names: names, addrs: map[string]string{}, proxies: map[[2]string]*Proxy{}}
	for _, name := range names {
		var err error
		if m.addrs[name], err = FreeAddr(); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// Addr returns where a member listens for its peers.
func (m *Mesh) Addr(name string) string { return m.addrs[name] }

// File returns the path of a member's file.
func (m *Mesh) File(name string) string { return filepath.Join(m.Dir, name+".toml") }

// Proxy puts a Proxy between each pair of members, in the files that are written from now on.
func (m *Mesh) Proxy() error {
	for _, from := range m.Names {
		for _, to := range m.Names {
			if from == to {
				continue
			}
			p, err := NewProxy(m.addrs[to])
			if err != nil {
				return err
			}
			m.proxies[[2]string{from, to}] = p
		}
	}
	return nil
}

// Links calls do for each Proxy to and from a member.
func (m *Mesh) Links(name string, do func(*Proxy)) {
	for pair, p := range m.proxies {
		if slices.Contains(pair[:], name) {
			do(p)
		}
	}
}

// Write writes a member's file, with further lines of TOML.
func (m *Mesh) Write(name string, lines ...string) error {
	text := fmt.Sprintf("name = %q\nstate = %[1]q\nlisten = %q\n%s\n\n[peers]\n",
		name, m.addrs[name], strings.Join(lines, "\n"))
	for _, peer := range m.Names {
		addr := m.addrs[peer]
		if p := m.proxies[[2]string{name, peer}]; p != nil {
			addr = p.Addr
		}
		text += fmt.Sprintf("%s = %q\n", peer, addr)
	}
	return os.WriteFile(m.File(name), []byte(text), 0o600)
}

// Wipe deletes all that a stopped member has stored.
func (m *Mesh) Wipe(name string) error { return os.RemoveAll(filepath.Join(m.Dir, name)) }

// Close ends the proxies.
func (m *Mesh) Close() {
	for _, p := range m.proxies {
		p.Close()
	}
}

// Runs reports whether a member's log, of a mesh with one pipeline, says that it runs that now.
func Runs(log string) bool {
	last := strings.LastIndex(log, "running the pipeline")
	return last >= 0 && !strings.HasSuffix(log[:last], "stopped ")
}
