package mirror

import "github.com/brume-edge/brume/host/internal/state/store"

// GetAll implements store.BulkReader.
func (s *Source) GetAll(keys [][]byte, found func(int, []byte) error) error {
	return store.GetAll(s.Store, keys, found)
}
