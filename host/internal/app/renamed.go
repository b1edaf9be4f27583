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

// A store's folder is named after the pipeline, by default after its file. So that renaming the file does not leave
// the backlog behind, a note beside the store has a line with the nodes' names, and then the file's path.
const sourceNote = "source.txt"

func nodeNames(spec *pipeline.Pipeline) string {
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
	slices.Sort(names)
	return strings.Join(names, " ")
}

// noteSource writes only if the note has changed.
func (p *Pipeline) noteSource(dir string) {
	path := filepath.Join(dir, sourceNote)
	note := nodeNames(p.Spec) + "\n" + filepath.Join(p.Spec.Dir, filepath.Base(p.Spec.File))
	if old, _ := os.ReadFile(path); p.Spec.Pack == nil && string(old) != note {
		// A disk that is full must not keep the backlog from being sent.
		_ = atomicfile.Write(path, []byte(note), 0o600)
	}
}

// checkNotRenamed refuses to make a store in dir beside that of a file with the same nodes, which has gone from
// the pipeline's folder.
func (p *Pipeline) checkNotRenamed(dir string) error {
	siblings, _ := os.ReadDir(filepath.Dir(dir)) // At a first start there is no such folder.
	for _, sibling := range siblings {
		other := filepath.Join(filepath.Dir(dir), sibling.Name())
		note, _ := os.ReadFile(filepath.Join(other, sourceNote))
		nodes, file, _ := strings.Cut(string(note), "\n")
		if nodes != nodeNames(p.Spec) || filepath.Dir(file) != p.Spec.Dir || !store.Exists(other) {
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
