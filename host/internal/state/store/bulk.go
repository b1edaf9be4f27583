package store

// A BulkReader has a faster way to do GetAll. A Reader that wraps another should be one too.
type BulkReader interface {
	GetAll(keys [][]byte, found func(i int, value []byte) error) error
}

// GetAll calls found for each of the keys that has a value, in any order. A value
// is valid only during that call, which must not use the store.
func GetAll(s Reader, keys [][]byte, found func(i int, value []byte) error) error {
	if bulk, ok := s.(BulkReader); ok {
		return bulk.GetAll(keys, found)
	}
	for i, key := range keys {
		value, err := s.Get(key)
		if value != nil && err == nil {
			err = found(i, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// GetAll implements BulkReader.
func (b *Buffered) GetAll(keys [][]byte, found func(int, []byte) error) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	var older [][]byte
	var places []int
	for i, key := range keys {
		if c, ok := b.recent.Get(Change{Key: key}); !ok {
			older, places = append(older, key), append(places, i)
		} else if c.Value != nil {
			if err := found(i, c.Value); err != nil {
				return err
			}
		}
	}
	return GetAll(b.base, older, func(i int, value []byte) error { return found(places[i], value) })
}
