package channel

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/connector/mqtt"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
)

// A route is the way between the two sides. It has either a log or a dialer.
type route struct {
	name   string
	log    *kafka.Log
	dialer *mqtt.Dialer
}

// topic is where senders publish over MQTT, and replyTopic where one of them listens.
func (r route) topic() string { return "brume/" + r.name }

func (r route) replyTopic(sender string) string {
	return strings.TrimSuffix(r.topic()+"/to/"+sender, "/")
}

func newRoute(conf *service.ParsedConfig, env connector.Env) (r route, err error) {
	text := func(option string) string {
		value, failure := conf.FieldString(option)
		err = errors.Join(err, failure)
		return value
	}
	url, user, password := strings.TrimSpace(text("url")), text("user"), text("password")
	mechanism, protocol := text("sasl_mechanism"), text("protocol_version")
	maxVersion := text("max_version")
	r.name = text("name")
	if err := cmp.Or(err, checkName("name", r.name)); err != nil {
		return r, err
	}
	config, wrong := env.TLS(conf)
	scheme, hosts, _ := strings.Cut(url, "://")
	version := map[string]wire.Version{"": wire.V5, "5": wire.V5, "3.1.1": wire.V311}[protocol]
	switch {
	case wrong != nil:
		return r, wrong
	case r.name == "":
		return r, blame("name", "is empty; give both sides of the channel the same name")
	case version == 0:
		return r, blame("protocol_version", `is %q; use "5" or "3.1.1"`, protocol)
	case max(len(user), len(password)) > wire.MaxString:
		return r, blame("user", "or its password is longer than %d bytes", wire.MaxString)
	case scheme == "kafka":
		r.log, err = kafka.NewLog(strings.Split(hosts, ","), config, "brume."+r.name, env.Log)
	case !slices.Contains([]string{"mqtt", "mqtts", "tcp", "ssl", "ws", "wss"}, scheme):
		return r, blame("url", "must start with kafka://, mqtt://, mqtts://, ws:// or wss://")
	case version == wire.V311 && user == "" && password != "" && !strings.Contains(hosts, "@"):
		return r, blame("password", "needs a user in MQTT 3.1.1")
	case mechanism != "":
		return r, blame("sasl_mechanism", "is for Kafka, and the url names an MQTT broker; remove it")
	case maxVersion != "":
		return r, blame("max_version", "is for Kafka, and the url names an MQTT broker; remove it")
	default:
		r.dialer, err = mqtt.NewDialer(url, user, password, version, config, env)
	}
	if err != nil {
		return r, blame("url", "%w", err)
	} else if r.log == nil {
		return r, nil
	}
	switch err := r.log.CapVersion(maxVersion); {
	case err != nil:
		return r, blame("max_version", "%w", err)
	case mechanism == "none" || mechanism+user+password == "":
	case mechanism == "":
		return r, blame("user", "needs a sasl_mechanism in Kafka: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	default:
		if err := r.log.LogIn(mechanism, user, password); err != nil {
			return r, blame("sasl_mechanism", "%w", err)
		}
	}
	return r, nil
}
