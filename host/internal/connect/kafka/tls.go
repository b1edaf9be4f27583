package kafka

import (
	"crypto/tls"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connect/plugin"
)

func tlsField() *service.ConfigField { return service.NewTLSToggledField("tls") }

func parseTLS(o *options, _ plugin.Env) *tls.Config {
	config, enabled, err := o.conf.FieldTLSToggled("tls")
	if o.fail("tls", err); enabled && config == nil {
		return &tls.Config{}
	}
	return config
}
