package mesh

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pack"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
)

// maxPack bounds a pipeline with its modules, which travels in one frame.
const maxPack = 24 << 20

// retired is stored in place of a pipeline that is no longer to run. No pack starts with this byte.
var retired = []byte{0xff}

// packAll checks pipeline files, and returns each with its modules under its name.
func (m *Member) packAll(ctx context.Context, files []string) (map[string][]byte, error) {
	packs := map[string][]byte{}
	var failures []error
	for _, file := range files {
		failures = append(failures, m.pack(ctx, file, packs))
	}
	return packs, errors.Join(failures...)
}

func (m *Member) pack(ctx context.Context, file string, into map[string][]byte) error {
	// It is loaded as a file first, so that problems name the file that the user has to change.
	p, err := m.app.Load(ctx, file)
	if err != nil {
		return err
	}
	p.Close()
	spec := p.Spec
	var problems pipeline.Problems
	if s := spec.State.Store; s != "" && s != "local" {
		problems = append(problems, spec.Problem([]string{"state", "store"},
			"a mesh copies the local store; remove this, or run the pipeline with `brume run`"))
	}
	for _, in := range spec.Inputs {
		if m.app.Connectors.ReadsStdin(in.Component) {
			problems = append(problems, spec.Problem(in.Path(in.Component.Name),
				"standard input cannot move to another node; run the pipeline with `brume run`"))
		}
		if m.app.Connectors.UsesHostKey(in.Component) {
			problems = append(problems, spec.Problem(in.Path(in.Component.Name), connector.HostKeyAdvice))
		}
	}
	if into[spec.Name] != nil {
		problems = append(problems, spec.Problem([]string{"name"},
			"another of this node's pipelines is named %q; give each its own name", spec.Name))
	}
	packed, err := m.app.Pack(ctx, file)
	if err != nil {
		return err
	}
	if into[spec.Name] = packed.Encode(); len(into[spec.Name]) > maxPack {
		problems = append(problems, spec.Problem(nil, "with its modules it is larger than the %d MiB that a mesh "+
			"carries; split it, or make the modules smaller", maxPack>>20))
	}
	return problems.Err()
}

// listedPack returns nil unless the member's file lists the pipeline.
func (m *Member) listedPack(name string) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.listed[name]
}

// load makes a stored pipeline ready to run. Its relative paths start at the member's file, which every member has.
func (m *Member) load(ctx context.Context, packed []byte) (*app.Pipeline, error) {
	if packed == nil {
		return nil, errors.New("no node has given the mesh its file yet; list it under pipelines")
	}
	decoded, err := pack.Decode(packed)
	if err != nil {
		return nil, err
	}
	return m.app.LoadPack(ctx, decoded, filepath.Dir(m.cfg.File))
}

// checkPacks loads each version of the pipeline as it arrives. A member that could not run it
// says so long before it is needed, and one that can has its modules compiled by then.
func (rm *replicaManager) checkPacks() {
	var checked []byte
	for {
		packed, err := rm.local.Get(packKey)
		if err != nil {
			rm.fail(err)
		}
		if packed != nil && !bytes.Equal(packed, checked) {
			rm.check(packed, checked == nil)
			checked = packed
		}
		select {
		case <-rm.packChanged:
		case <-rm.ctx.Done():
			return
		}
	}
}

func (rm *replicaManager) check(packed []byte, first bool) {
	if listed := rm.member.listedPack(rm.name); first && listed != nil && !bytes.Equal(listed, packed) {
		rm.log.Warn("the mesh has another version than this node's file, and goes on with that; " +
			"to make the file's count, send this node SIGHUP")
	}
	lastError := ""
	if !bytes.Equal(packed, retired) {
		p, err := rm.member.load(rm.ctx, packed)
		if err == nil {
			p.Close()
		} else if lastError = err.Error(); rm.ctx.Err() == nil {
			rm.log.Warn("this node keeps a copy, but could not run the pipeline", "error", err)
		}
	}
	rm.do(func() {
		rm.eligibility = eligibility{loads: lastError == "", leaving: rm.eligibility.leaving, lastError: lastError}
	})
}
