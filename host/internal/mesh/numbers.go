package mesh

import (
	"github.com/brume-edge/brume/host/internal/manifest"
	"github.com/brume-edge/brume/host/internal/outbox"
	"github.com/brume-edge/brume/host/internal/pipeline"
	"github.com/brume-edge/brume/host/internal/store"
)

// numbersPerTerm leaves room for 16 million terms.
const numbersPerTerm = 1 << 40

// skipNumbers moves each output on to the numbers of this term. An owner that waited for no peer may have sent
// records that no copy knows of, and their IDs must not pass to others. A channel's numbers can have no gaps.
func (t *tenure) skipNumbers() error {
	m, err := manifest.Load(t)
	if err != nil {
		return err
	}
	var changes []store.Change
	for name, node := range m.Nodes {
		if node.Kind != manifest.Output || (pipeline.Component{Name: node.Uses}).IsChannel() {
			continue
		}
		if changes, err = outbox.Skip(changes, t, name, (t.term-1)*numbersPerTerm); err != nil {
			return err
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return t.Commit(changes)
}
