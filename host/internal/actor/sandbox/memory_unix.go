//go:build linux || darwin

package sandbox

import "syscall"

// mapMemory returns an empty slice with the capacity size, outside Go's heap.
func mapMemory(size int) ([]byte, bool) {
	bytes, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_NORESERVE)
	return bytes[:0], err == nil
}

// unmapMemory can fail only on a slice that mapMemory didn't make.
func unmapMemory(bytes []byte) { _ = syscall.Munmap(bytes) }
