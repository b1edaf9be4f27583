package connector

import (
	"cmp"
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

// WithOptions adapts a constructor that reads Options to be a descriptor's New. An option's error comes before its own.
func WithOptions[T any](build func(*Options, Env) (T, error)) func(*service.ParsedConfig, Env) (T, error) {
	return func(conf *service.ParsedConfig, env Env) (T, error) {
		o := &Options{Conf: conf}
		made, err := build(o, env)
		return made, cmp.Or(o.Err, err)
	}
}

// An Option declares an option for code that does not import Benthos.
type Option struct {
	Name, Help string
	// Type is "text", "texts", "int", "float", "bool" or "duration".
	Type     string
	Required bool
}

var newField = map[string]func(name string) *service.ConfigField{
	"text": service.NewStringField, "texts": service.NewStringListField, "int": service.NewIntField,
	"float": service.NewFloatField, "bool": service.NewBoolField,
	// Only its example tells the checks that a field is a duration.
	"duration": func(name string) *service.ConfigField { return service.NewDurationField(name).Example("1s") },
}

// SpecOf returns the Spec of a component with those options, of which there may be none.
func SpecOf(options ...Option) *service.ConfigSpec {
	spec := service.NewConfigSpec()
	if len(options) == 0 {
		return spec.Field(service.NewObjectField("").Default(map[string]any{}))
	}
	for _, o := range options {
		field := newField[o.Type](o.Name).Description(o.Help)
		if !o.Required {
			field = field.Optional()
		}
		spec = spec.Field(field)
	}
	return spec
}
