//go:build !linux

package table

func isOpenForWriting(string) bool { return false }
