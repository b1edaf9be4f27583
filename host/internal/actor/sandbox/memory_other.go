//go:build !linux && !darwin

package sandbox

func mapMemory(int) ([]byte, bool) { return nil, false }

func unmapMemory([]byte) {}
