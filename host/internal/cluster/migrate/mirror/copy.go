package mirror

import (
	"fmt"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// A Copy fills a Store that was empty. After an error it is of no further use.
type Copy struct {
	Store store.Store
	tally Checksum
}

// Apply stores a chunk. If the chunk completes the copy, it also checks the copy against the source's Tally.
func (c *Copy) Apply(p *Chunk) error {
	for _, change := range p.Changes {
		old, err := c.Store.Get(change.Key)
		if err != nil {
			return err
		}
		c.tally.add(-1, change.Key, old)
		c.tally.add(1, change.Key, change.Value)
	}
	if p.Whole && c.tally != p.Checksum {
		return fmt.Errorf("the copy has %v, but the source has %v", c.tally, p.Checksum)
	}
	if len(p.Changes) == 0 {
		return nil
	}
	return c.Store.Commit(p.Changes)
}

// Verify reads the whole copy back, and checks that it holds what has been applied.
func (c *Copy) Verify() error {
	var found Checksum
	err := c.Store.Scan(store.Range{}, func(key, value []byte) bool {
		found.add(1, key, value)
		return true
	})
	if err == nil && found != c.tally {
		return fmt.Errorf("the copy reads back as %v, but was written as %v", found, c.tally)
	}
	return err
}
