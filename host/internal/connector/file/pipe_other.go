//go:build !linux

package file

import "os"

// unread is always 0, since only Linux tells a pipe's writer what is left in it.
func unread(*os.File) (int, error) { return 0, nil }
