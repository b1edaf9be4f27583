package kafka

import (
	"slices"
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
)

// options adds to connector.Options the kinds of value that Kafka's components take.
type options struct{ connector.Options }

func newOptions(conf *service.ParsedConfig) *options { return &options{connector.Options{Conf: conf}} }

// check blames an option for err, unless that is nil.
func (o *options) check(name string, err error) {
	if err != nil {
		o.Fail(name, "%w", err)
	}
}

func (o *options) duration(name string, least, most time.Duration) time.Duration {
	d, err := o.Conf.FieldDuration(name)
	if o.check(name, err); d < least || d > most {
		o.Fail(name, "%v is not between %v and %v", d, least, most)
	}
	return d
}

func (o *options) size(name string, least, most int64) int {
	size, err := pipeline.ParseSize(o.Text(name))
	if o.check(name, err); size < least || size > most {
		o.Fail(name, "is not between %s and %s", pipeline.FormatSize(least), pipeline.FormatSize(most))
	}
	return int(size)
}

// list splits each item at commas, so that one variable can hold them all.
func (o *options) list(name string) (list []string) {
	for item := range strings.SplitSeq(strings.Join(o.Texts(name), ","), ",") {
		if item = strings.TrimSpace(item); item != "" && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	if len(list) == 0 {
		o.Fail(name, "is empty; name at least one")
	}
	return list
}

// template returns nil for an option that is not set.
func (o *options) template(name string) *connector.Template {
	text := o.Text(name)
	if text == "" {
		return nil
	}
	template, err := connector.NewTemplate(text, nil)
	o.check(name, err)
	return template
}
