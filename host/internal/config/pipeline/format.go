package pipeline

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

// formatOptions returns the option format, and every format's own options.
func formatOptions(f *record.Format) []Option {
	options := []Option{choice("format", func(name string) { f.Name = name }, formats.Names(),
		"The encoding. Default: the one that the options below belong to, else what a file's extension says, "+
			"else `json`.")}
	for _, spec := range formats.All {
		for _, o := range spec.Options {
			if i := slices.Index(names(options), o.Name); i >= 0 {
				if options[i].Help != o.Help {
					options[i].Help += " " + o.Help
				}
			} else {
				options = append(options, formatOption(f, o.Name, o))
			}
		}
	}
	return options
}

// outputFormatOptions leaves out those that only concern reading.
func outputFormatOptions(f *record.Format) []Option {
	return slices.DeleteFunc(formatOptions(f), func(o Option) bool {
		spec := formatWith(o.Name)
		return spec != nil && slices.ContainsFunc(spec.Options, func(own format.Option) bool {
			return own.Name == o.Name && own.InputOnly
		})
	})
}

// formatOption returns an Option that stores its value in f, under key.
func formatOption(f *record.Format, key string, o format.Option) (option Option) {
	var value string
	var list []string
	var line int
	switch {
	case o.Kind == format.Schema:
		return text(o.Name, &f.Schema, o.Help).asPath()
	case o.Kind == format.Table:
		var fields []Option
		for _, field := range o.Fields {
			fields = append(fields, formatOption(f, key+"."+field.Name, field))
		}
		return table(o.Name, fields, o.Help)
	case o.Kind == format.List:
		option = texts(o.Name, &list, o.Help)
	case o.Kind == format.Line:
		option = integer(o.Name, &line, 1, math.MaxInt32, o.Help)
	case o.Choices != nil:
		option = choice(o.Name, func(chosen string) { value = chosen }, o.Choices, o.Help)
	case o.Required:
		option = text(o.Name, &value, o.Help).required()
	default:
		option = optionalText(o.Name, &value, o.Help)
	}
	if o.Kind == format.Path {
		option = option.asPath()
	}
	read := option.set
	option.set = func(written any) error {
		err := read(written)
		if o.Kind == format.Line {
			value = strconv.Itoa(line)
		}
		if err == nil && o.Parse != nil {
			value, err = o.Parse(value)
		}
		if err == nil && o.Kind == format.List {
			*f = f.With(key, list...)
		} else if err == nil {
			*f = f.With(key, value)
		}
		return err
	}
	return option
}

// chooseFormat lets a format's own options choose that format, and refuses them with any other.
func (r *reader) chooseFormat(n *node, table Table, f *record.Format) {
	keys := slices.DeleteFunc(r.doc.Keys(n.path(), table), func(key string) bool { return formatWith(key) == nil })
	// Several formats are text, so encoding leaves the choice to the other options or a file's extension.
	telling := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key == format.Encoding.Name })
	for _, spec := range formats.All {
		if f.Name == "" && slices.Contains(spec.SchemaExtensions, strings.ToLower(filepath.Ext(f.Schema))) {
			f.Name = spec.Name
		}
	}
	if f.Name == "" && len(telling) > 0 {
		f.Name = cmp.Or(formatWith(telling...), formatWith(telling[0])).Name
	}
	spec := formats.Of(*f)
	for _, key := range keys {
		if !spec.Has(key) {
			r.fail(n.path(key), "is an option of format %q, but the format is %q", formatWith(key).Name, f.Name)
		}
	}
	if spec.Check != nil {
		if option, err := spec.Check(*f); err != nil {
			r.fail(n.path(option), "%v", err)
		}
	}
}

// checkDecodedBy refuses a format that only another kind of input can read.
func (r *reader) checkDecodedBy(n *node, in *Input) {
	if by := formats.Of(in.Format).DecodedBy; by != "" && in.Component.Name != "" && in.Component.Name != by {
		r.fail(n.path("format"), "%q is read only by the input %s, not by %s", in.Format.Name, by, in.Component.Name)
	}
}

// formatWith returns the first format that has all of the options, or nil.
func formatWith(options ...string) *format.Spec {
	for _, spec := range formats.All {
		if spec.Has(options...) {
			return spec
		}
	}
	return nil
}
