package mqtt

import (
	"fmt"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
)

// options reads a component's options and keeps the first error.
type options struct {
	conf   *service.ParsedConfig
	prefix string
	err    *error
}

func newOptions(conf *service.ParsedConfig) options { return options{conf: conf, err: new(error)} }

func (o options) below(name string) options {
	return options{o.conf.Namespace(name), o.prefix + name + ".", o.err}
}

func (o options) check(name string, err error) {
	if err != nil && *o.err == nil {
		*o.err = &connector.OptionError{Option: o.prefix + name, Err: err}
	}
}

func (o options) fail(name, format string, args ...any) { o.check(name, fmt.Errorf(format, args...)) }

func option[T any](o options, name string, get func(...string) (T, error)) T {
	value, err := get(name)
	o.check(name, err)
	return value
}

func (o options) text(name string) string   { return option(o, name, o.conf.FieldString) }
func (o options) list(name string) []string { return option(o, name, o.conf.FieldStringList) }
func (o options) flag(name string) bool     { return option(o, name, o.conf.FieldBool) }

// short reads text that has to fit in an MQTT string.
func (o options) short(name string) string {
	text := o.text(name)
	if len(text) > wire.MaxString {
		o.fail(name, "is longer than MQTT's limit of %d bytes", wire.MaxString)
	}
	return text
}

func (o options) number(name string, least, most int) int {
	n := option(o, name, o.conf.FieldInt)
	if n < least || n > most {
		o.fail(name, "is %d, but must be from %d to %d", n, least, most)
	}
	return n
}

func (o options) duration(name string, least time.Duration) time.Duration {
	d := option(o, name, o.conf.FieldDuration)
	if d < least {
		o.fail(name, "is %v, but must be at least %v", d, least)
	}
	return d
}
