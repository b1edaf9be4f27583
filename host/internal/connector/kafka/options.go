package kafka

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
)

// options reads a component's options and keeps the first error.
type options struct {
	conf *service.ParsedConfig
	err  error
	// A table of options passes its errors to the parent that holds it under name.
	parent *options
	name   string
}

func (o *options) fail(name string, err error) {
	if o.parent != nil {
		o.parent.fail(o.name+"."+name, err)
	} else if o.err == nil && err != nil {
		o.err = &connector.OptionError{Option: name, Err: err}
	}
}

func (o *options) objects(name string) (list []*options) {
	confs, err := o.conf.FieldObjectList(name)
	o.fail(name, err)
	for _, conf := range confs {
		list = append(list, &options{conf: conf, parent: o, name: name})
	}
	return list
}

func (o *options) failf(name, format string, args ...any) { o.fail(name, fmt.Errorf(format, args...)) }

// text returns "" for an optional option that is not set.
func (o *options) text(name string) string {
	if !o.conf.Contains(name) {
		return ""
	}
	text, err := o.conf.FieldString(name)
	o.fail(name, err)
	return text
}

func (o *options) flag(name string) bool {
	flag, err := o.conf.FieldBool(name)
	o.fail(name, err)
	return flag
}

func (o *options) duration(name string, least, most time.Duration) time.Duration {
	d, err := o.conf.FieldDuration(name)
	if o.fail(name, err); d < least || d > most {
		o.failf(name, "%v is not between %v and %v", d, least, most)
	}
	return d
}

func (o *options) size(name string, least, most int64) int {
	size, err := pipeline.ParseSize(o.text(name))
	if o.fail(name, err); size < least || size > most {
		o.failf(name, "is not between %s and %s", pipeline.FormatSize(least), pipeline.FormatSize(most))
	}
	return int(size)
}

// list splits each item at commas, so that one variable can hold them all.
func (o *options) list(name string) (list []string) {
	items, err := o.conf.FieldStringList(name)
	o.fail(name, err)
	for item := range strings.SplitSeq(strings.Join(items, ","), ",") {
		if item = strings.TrimSpace(item); item != "" && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	if len(list) == 0 {
		o.failf(name, "is empty; name at least one")
	}
	return list
}

// template returns nil for an option that is not set.
func (o *options) template(name string) *connector.Template {
	text := o.text(name)
	if text == "" {
		return nil
	}
	template, err := connector.NewTemplate(text, nil)
	o.fail(name, err)
	return template
}
