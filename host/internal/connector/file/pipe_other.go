//go:build !linux

package file

import "os"

// unread is always 0, since only Linux tells a pipe's writer what is left in it.
func unread(*os.File) (int, error) { return 0, nil }

// reopenPolled is always nil, since only Linux opens a pipe again with flags of its own.
func reopenPolled(*os.File) *os.File { return nil }
