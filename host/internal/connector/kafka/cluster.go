// Package kafka is the kafka input and output. It also exports the parts from which a channel and the Kafka state
// backend are built: topics, group members, transactions and inputs of one partition.
package kafka

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/base/retry"
	"github.com/brume-edge/brume/host/internal/connector"
)

// Name is that of the input and of the output.
const Name = "kafka"

// A Cluster says how to reach Kafka.
type Cluster struct {
	seeds    []string
	clientID string
	tls      *tls.Config
	sasl     []sasl.Mechanism
	users    []string
	Timeout  time.Duration
	// maxVersions is nil unless max_version is set.
	maxVersions *kversion.Versions
	// reword, if set, fits advice to a component whose options have other names.
	reword *strings.Replacer
}

func seedsField() *service.ConfigField {
	return service.NewStringListField("seed_brokers").
		Description("Brokers to ask for the rest of the cluster, as `host:port`. " +
			"An item may hold several, with commas between.")
}

func connectionFields() []*service.ConfigField {
	return []*service.ConfigField{
		service.NewStringField("client_id").Default("brume").
			Description("The name that brokers use for this client in their logs and quotas."),
		service.NewDurationField("timeout").Default("10s").
			Description("How long to wait for a connection or an answer before reporting an error and trying again, " +
				"from 1s to 5m. Raise it on a very slow link."),
		connector.TLSField(),
		service.NewObjectListField("sasl",
			service.NewStringEnumField("mechanism", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "none").
				Description("`PLAIN` sends the password itself, so use it with `tls`. `none` skips this item."),
			service.NewStringField("username").Default("").Description("The user to log in as."),
			service.NewStringField("password").Default("").Secret().Description("The user's password."),
		).Default([]any{}).
			Description("Ways to log in, in order of preference. The first that the broker offers is used."),
		MaxVersionField(),
	}
}

// MaxVersionField is the option whose value CapVersion takes.
func MaxVersionField() *service.ConfigField {
	return service.NewStringField("max_version").Default("").Example("2.3").Advanced().
		Description("Speak no newer protocol than that of this Kafka release, from `2.3` on. " +
			"It is for a broker that offers versions which it does not handle as Kafka does.")
}

func parseCluster(o *options, env connector.Env) Cluster {
	c := Cluster{
		seeds: o.list("seed_brokers"), clientID: o.Text("client_id"),
		Timeout: o.duration("timeout", time.Second, 5*time.Minute),
	}
	for i, seed := range c.seeds {
		// The address is left out of the message, since a URL may hold a password.
		if !validSeed(seed) {
			o.Fail("seed_brokers", "address %d is not host:port, such as \"localhost:9092\"; "+
				"leave out any scheme, and put a login under sasl", i+1)
		}
	}
	o.check("max_version", c.CapVersion(o.Text("max_version")))
	var wrong *connector.OptionError
	if c.tls, wrong = env.TLS(o.Conf); wrong != nil {
		o.check(wrong.Option, wrong.Err)
	}
	for _, conf := range connector.Read(&o.Options, o.Conf.FieldObjectList, "sasl") {
		login := newOptions(conf)
		if mechanism := login.Text("mechanism"); mechanism != "none" {
			o.check("sasl", c.LogIn(mechanism, login.Text("username"), login.Text("password")))
		}
	}
	return c
}

// LogIn adds a way to log in.
func (c *Cluster) LogIn(mechanism, user, password string) error {
	switch mechanism {
	case "PLAIN":
		c.sasl = append(c.sasl, plain.Auth{User: user, Pass: password}.AsMechanism())
	case "SCRAM-SHA-256":
		c.sasl = append(c.sasl, scram.Auth{User: user, Pass: password}.AsSha256Mechanism())
	case "SCRAM-SHA-512":
		c.sasl = append(c.sasl, scram.Auth{User: user, Pass: password}.AsSha512Mechanism())
	default:
		return fmt.Errorf("mechanism %q is not PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or none", mechanism)
	}
	if c.users = append(c.users, user); user == "" || password == "" {
		return fmt.Errorf("%s needs a username and a password", mechanism)
	}
	return nil
}

// CapVersion holds requests to the versions of a Kafka release, unless that is "".
func (c *Cluster) CapVersion(release string) error {
	if release == "" {
		return nil
	}
	c.maxVersions = kversion.FromString(release)
	// Static group members came with this version of JoinGroup, in Kafka 2.3.
	if c.maxVersions == nil || !allows(c.maxVersions, kmsg.JoinGroup, 5) {
		return fmt.Errorf(`%q is not a Kafka release from "2.3" to %q`,
			release, strings.TrimPrefix(kversion.VersionStrings()[0], "v"))
	}
	return nil
}

func allows(versions *kversion.Versions, request kmsg.Key, version int16) bool {
	newest, _ := versions.LookupMaxKeyVersion(request.Int16())
	return newest >= version
}

// SameSeeds reports whether two components name the same seed brokers.
func (c *Cluster) SameSeeds(other *Cluster) bool {
	return slices.Equal(slices.Sorted(slices.Values(c.seeds)), slices.Sorted(slices.Values(other.seeds)))
}

func (c *Cluster) sameLogin(other *Cluster) bool {
	sameCert := func(a, b tls.Certificate) bool { return slices.EqualFunc(a.Certificate, b.Certificate, bytes.Equal) }
	if c.tls == nil || other.tls == nil {
		return c.tls == other.tls && slices.Equal(c.users, other.users)
	}
	return slices.Equal(c.users, other.users) && slices.EqualFunc(c.tls.Certificates, other.tls.Certificates, sameCert)
}

// Reworded returns a copy whose advice has each old text replaced by the new one after it.
func (c *Cluster) Reworded(oldAndNew ...string) Cluster {
	copied := *c
	copied.reword = strings.NewReplacer(oldAndNew...)
	return copied
}

func validSeed(seed string) bool {
	if strings.ContainsAny(seed, "/@ ") {
		return false
	}
	host, port, err := net.SplitHostPort(seed)
	if err != nil {
		return !strings.ContainsAny(seed, ":[]") // the port defaults to 9092
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return host != "" && err == nil
}

// NewClient returns a client that gives up soon, so that the runner can report the error and try again.
func (c *Cluster) NewClient(more ...kgo.Opt) (*kgo.Client, error) {
	opts := []kgo.Opt{
		kgo.SeedBrokers(c.seeds...),
		kgo.ClientID(c.clientID),
		kgo.DialTimeout(c.Timeout),
		kgo.RequestTimeoutOverhead(c.Timeout),
		kgo.RetryTimeout(c.Timeout / 2),
		kgo.RequestRetries(max(3, len(c.seeds))),
		kgo.RetryBackoffFn(func(tries int) time.Duration {
			return time.Duration(min(tries, 10)) * 50 * time.Millisecond
		}),
		kgo.MetadataMinAge(100 * time.Millisecond),
		// A new connection costs several round trips, which a rare alarm should not wait for.
		kgo.ConnIdleTimeout(4 * time.Minute),
		kgo.DisableClientMetrics(),
		kgo.SASL(c.sasl...),
	}
	if c.tls != nil {
		opts = append(opts, kgo.DialTLSConfig(c.tls))
	}
	if c.maxVersions != nil {
		opts = append(opts, kgo.MaxVersions(c.maxVersions))
	}
	return kgo.NewClient(append(opts, more...)...)
}

// Explain names the cluster and adds what to do about err, where that is known.
func (c *Cluster) Explain(err error) error {
	if err == nil {
		return nil
	}
	advice := c.advice(err)
	if c.reword != nil {
		advice = c.reword.Replace(advice)
	}
	return fmt.Errorf("kafka at %s: %w%s", strings.Join(c.seeds, ","), err, advice)
}

func (c *Cluster) advice(err error) string {
	is := func(targets ...error) bool { return isAny(err, targets...) }
	var dial *net.OpError
	switch {
	case is(kerr.SaslAuthenticationFailed):
		return "; check the username and password under sasl"
	case is(kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return "; check which sasl mechanism the broker's listener takes"
	case is(kerr.TransactionalIDAuthorizationFailed):
		return `; allow this user to write with transactional IDs that start with "brume-", or set transactions = false`
	case is(kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return "; grant this user the ACLs in docs/kafka.md"
	case is(kerr.UnknownTopicOrPartition):
		return "; create the topic, or correct its name"
	case is(kerr.CoordinatorNotAvailable):
		return "; if that lasts, the cluster cannot make its internal topics, which by default need three brokers: " +
			"start the others, or set " +
			"transaction.state.log.replication.factor, " +
			"transaction.state.log.min.isr and offsets.topic.replication.factor to no more than it has"
	case is(kerr.InvalidReplicationFactor):
		return "; start the cluster's other brokers, lower its default.replication.factor, or create the topic yourself"
	case is(kerr.PolicyViolation, kerr.InvalidConfig):
		return "; have the cluster's owner allow the topic, or create it as docs/kafka.md describes"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "; check tls.root_cas_file, the broker's name and this host's clock"
	case errors.As(err, &dial) && dial.Op == "dial":
		return "; check seed_brokers, and that the addresses which the brokers advertise can be reached from here"
	case is(io.EOF, io.ErrUnexpectedEOF) || errors.As(err, new(*kgo.ErrFirstReadEOF)):
		if len(c.sasl) > 0 {
			return "; the broker hung up: if it keeps doing so, check the username and password under sasl, and tls"
		}
		return "; the broker hung up: if it keeps doing so, check whether it needs tls or sasl"
	case is(context.DeadlineExceeded, os.ErrDeadlineExceeded):
		return fmt.Sprintf("; no answer within timeout = %q", c.Timeout)
	}
	return ""
}

// withMessage adds a broker's own explanation, if it gave one, to the error that stands for its code.
func withMessage(err error, message string) error {
	if err == nil || message == "" || strings.Contains(err.Error(), message) {
		return err
	}
	return fmt.Errorf("%w (the broker says %.500q)", err, message)
}

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// WhenReady repeats a request for as long as the broker says that it is not ready, and ctx allows.
func WhenReady(ctx context.Context, request func() error) error {
	var notReady error
	for pauses := retry.Backoff(time.Millisecond, 250*time.Millisecond); ; {
		err := request()
		if notReady != nil && errors.Is(err, context.DeadlineExceeded) {
			return notReady // which is why the time ran out
		}
		notReady = err
		if !isAny(err, kerr.ConcurrentTransactions, kerr.UnstableOffsetCommit, kerr.LeaderNotAvailable,
			kerr.CoordinatorLoadInProgress, kerr.CoordinatorNotAvailable, kerr.RebalanceInProgress) {
			return err
		}
		if !chans.Sleep(ctx, pauses.NextBackOff()) {
			return err
		}
	}
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CheckTopic fails for a name that Kafka would refuse.
func CheckTopic(name string) error {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		return fmt.Errorf("%.260q cannot name a topic; use 1 to 249 letters, digits, dots, hyphens and underscores",
			name)
	}
	return nil
}
