package mqtt

import (
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
)

// options adds MQTT's bounds to the reading of options. Their names are dotted paths, such as "will.qos".
type options struct{ *connector.Options }

func (o options) check(name string, err error) {
	if err != nil {
		o.Fail(name, "%w", err)
	}
}

// short reads text that has to fit in an MQTT string.
func (o options) short(name string) string {
	text := o.Text(strings.Split(name, ".")...)
	if len(text) > wire.MaxString {
		o.Fail(name, "is longer than MQTT's limit of %d bytes", wire.MaxString)
	}
	return text
}

func (o options) number(name string, least, most int) int {
	n := connector.Read(o.Options, o.Conf.FieldInt, strings.Split(name, ".")...)
	if n < least || n > most {
		o.Fail(name, "is %d, but must be from %d to %d", n, least, most)
	}
	return n
}

func (o options) duration(name string, least time.Duration) time.Duration {
	d := connector.Read(o.Options, o.Conf.FieldDuration, name)
	if d < least {
		o.Fail(name, "is %v, but must be at least %v", d, least)
	}
	return d
}
