package app

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/atomicfile"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// sourceNote is a file beside the store, with the nodes' names on its first line and then the pipeline file's path.
// A store's folder is by default named after that file, so renaming the file would otherwise leave the backlog behind.
const sourceNote = "source.txt"

// NodeNames lists a pipeline's inputs, actors and outputs.
func NodeNames(spec *pipeline.Pipeline) []string {
	var names []string
	for _, in := range spec.Inputs {
		names = append(names, in.Name)
	}
	for _, a := range spec.Actors {
		names = append(names, a.Name)
	}
	for _, out := range spec.Outputs {
		names = append(names, out.Name)
	}
	return names
}

func nodeLine(spec *pipeline.Pipeline) string {
	return strings.Join(slices.Sorted(slices.Values(NodeNames(spec))), " ")
}

// noteSource writes only if the note has changed.
func (p *Pipeline) noteSource(dir string) {
	path := filepath.Join(dir, sourceNote)
	note := nodeLine(p.Spec) + "\n" + filepath.Join(p.Spec.Dir, filepath.Base(p.Spec.File))
	if old, _ := os.ReadFile(path); p.Spec.Pack == nil && string(old) != note {
		// A disk that is full must not keep the backlog from being sent.
		_ = atomicfile.Write(path, []byte(note), 0o600)
	}
}

// checkNotRenamed refuses to make a new store in dir if the pipeline looks renamed: a store beside dir has the same
// nodes, and its pipeline file was in the same folder and is gone.
func (p *Pipeline) checkNotRenamed(dir string) error {
	siblings, _ := os.ReadDir(filepath.Dir(dir)) // At a first start there is no such folder.
	for _, sibling := range siblings {
		other := filepath.Join(filepath.Dir(dir), sibling.Name())
		note, _ := os.ReadFile(filepath.Join(other, sourceNote))
		nodes, file, _ := strings.Cut(string(note), "\n")
		if nodes != nodeLine(p.Spec) || filepath.Dir(file) != p.Spec.Dir || !store.Exists(other) {
			continue
		}
		if _, err := os.Stat(file); os.IsNotExist(err) {
			return pipeline.Problems{p.Spec.Problem(nil,
				"this looks like %s under a new name, and its state and undelivered records are in %s; "+
					"to go on with them, put name = %q at the top of this file; "+
					"to start afresh, move that folder elsewhere",
				filepath.Base(file), other, sibling.Name())}
		}
	}
	return nil
}
