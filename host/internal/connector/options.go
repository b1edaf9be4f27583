package connector

import (
	"fmt"
	"net"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
)

// Options reads a component's options and keeps the first error. One that is not set has the zero value.
type Options struct {
	Conf *service.ParsedConfig
	Err  error
}

// Read reads an option with one of the methods of o.Conf.
func Read[T any](o *Options, get func(...string) (T, error), path ...string) (value T) {
	if o.Err == nil && o.Conf.Contains(path...) {
		value, o.Err = get(path...)
	}
	return value
}

// Text reads a string.
func (o *Options) Text(path ...string) string { return Read(o, o.Conf.FieldString, path...) }

// Texts reads a list of strings.
func (o *Options) Texts(path ...string) []string { return Read(o, o.Conf.FieldStringList, path...) }

// Flag reads a boolean.
func (o *Options) Flag(path ...string) bool { return Read(o, o.Conf.FieldBool, path...) }

// Count reads a whole number above 0.
func (o *Options) Count(name string) int { return positive(o, o.Conf.FieldInt, name) }

// Duration reads a duration above 0.
func (o *Options) Duration(name string) time.Duration { return positive(o, o.Conf.FieldDuration, name) }

func positive[T int | time.Duration](o *Options, get func(...string) (T, error), name string) T {
	value := Read(o, get, name)
	if value <= 0 && o.Conf.Contains(name) {
		o.Fail(name, "must be more than 0")
	}
	return value
}

// Fail blames an option, unless there is an error already.
func (o *Options) Fail(option, format string, args ...any) {
	if o.Err == nil {
		o.Err = &OptionError{option, fmt.Errorf(format, args...)}
	}
}

// IsLoopback reports whether only this machine can reach host:port. It asks no name server.
func IsLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
