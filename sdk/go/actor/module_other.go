//go:build !wasip1

package actor

func register(func() Actor) {}
