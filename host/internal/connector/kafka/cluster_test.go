package kafka

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// passes sends records through the topic "t", out and in.
func passes(t *testing.T, k *rig.Kafka, options ...string) {
	t.Helper()
	in := startInput(t, k, newStore(), "t", append(options, "start_offset: latest")...)
	in.connect()
	out, _ := openOutput(t, k, newStore(), "t", options...)
	write(t, out, outgoing(1, 3))
	must.Equal(t, payloads(in.take(3)), numbers(1, 3))
}

// bothFail expects the input and the output to give an error that is worth trying again.
func bothFail(t *testing.T, k *rig.Kafka, topic, option string, words ...string) {
	t.Helper()
	env, _ := newEnv()
	_, outErr := newTestOutput(t, k, env, topic, option).Open(patient(t), newStore())
	for _, err := range []error{startInput(t, k, newStore(), topic, option).failure(), outErr} {
		if must.Fail(t, err, append(words, k.Seeds())...); stream.IsFatal(err) ||
			strings.Contains(err.Error(), "secret") {
			t.Errorf("%v is fatal, or holds the password", err)
		}
	}
}

func login(mechanism, user, password string) string {
	return fmt.Sprintf("sasl: [{mechanism: %s, username: %s, password: %s}]", mechanism, user, password)
}

func TestSASL(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			k := rig.StartKafka(t, rig.KafkaOptions{
				Fake: []kfake.Opt{
					kfake.SeedTopics(1, "t"), kfake.EnableSASL(), kfake.Superuser(mechanism, "user", "secret"),
				},
			})
			passes(t, k, login(mechanism, "user", "secret"))
			bothFail(t, k, "t", login(mechanism, "user", "wrong-secret"), "username and password")
			bothFail(t, k, "t", "", "sasl")
		})
	}
}

func TestTheDocumentedACLsSuffice(t *testing.T) {
	t.Parallel()
	allow := func(resource kmsg.ACLResourceType, name string, operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{
			Resource: resource, Name: name, Pattern: kmsg.ACLResourcePatternTypePrefixed,
			Operation: operation, Allow: true,
		}
	}
	read := allow(kmsg.ACLResourceTypeTopic, "t", kmsg.ACLOperationRead)
	send := allow(kmsg.ACLResourceTypeTopic, "t", kmsg.ACLOperationWrite)
	k := rig.StartKafka(t, rig.KafkaOptions{Fake: []kfake.Opt{
		kfake.SeedTopics(1, "t"), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.User("PLAIN", "reader", "secret", read, allow(kmsg.ACLResourceTypeGroup, "g", kmsg.ACLOperationRead)),
		kfake.User("PLAIN", "plain", "secret", send),
		kfake.User("PLAIN", "exact", "secret", send, read,
			allow(kmsg.ACLResourceTypeGroup, "brume-", kmsg.ACLOperationRead),
			allow(kmsg.ACLResourceTypeTransactionalId, "brume-", kmsg.ACLOperationWrite)),
	}})
	out, _ := openOutput(t, k, newStore(), "t", login("PLAIN", "exact", "secret"))
	write(t, out, outgoing(1, 2))
	env, _ := newEnv()
	_, err := newTestOutput(t, k, env, "t", login("PLAIN", "plain", "secret")).Open(patient(t), newStore())
	must.Fail(t, err, "transactions = false")
	out, _ = openOutput(t, k, newStore(), "t", login("PLAIN", "plain", "secret"), "transactions: false")
	write(t, out, outgoing(3, 4))

	in := startInput(t, k, newStore(), "t", login("PLAIN", "reader", "secret"), "consumer_group: g")
	must.Equal(t, payloads(in.take(4)), numbers(1, 4))
	if in.stop(); strings.Contains(in.log.String(), "could not") {
		t.Error("the offsets were not copied")
	}
	startInput(t, k, in.store, "t", login("PLAIN", "reader", "secret"), "consumer_group: g").connect()
	must.Fail(t, startInput(t, k, newStore(), "t", login("PLAIN", "plain", "secret")).failure(), "ACLs")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	certs := rig.TempCerts(t)
	config, err := certs.ServerConfig()
	must.OK(t, err)
	k := rig.StartKafka(t, rig.KafkaOptions{Fake: []kfake.Opt{kfake.SeedTopics(1, "t"), kfake.TLS(config)}})
	passes(t, k, fmt.Sprintf("tls: {enabled: true, root_cas_file: %q, client_certs: [{cert_file: %q, key_file: %q}]}",
		certs.CAFile, certs.ClientCertFile, certs.ClientKeyFile))
	bothFail(t, k, "t", "tls: {enabled: true}", "root_cas_file")
	bothFail(t, k, "t", "", "tls")

	conf, err := Input().Spec.ParseYAML(yaml(k, "topics: [t]", "tls: {root_cas_file: "+filepath.Base(certs.CAFile)+"}"),
		nil)
	must.OK(t, err)
	in, err := Input().New(conf, connector.Env{Dir: filepath.Dir(certs.CAFile)})
	if err != nil || in.(*Source).tls == nil {
		t.Fatalf("a relative path did not turn TLS on: %v", err)
	}
}

func TestMaxVersionCapsEveryRequest(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"2.3", "3.6"} {
		k := rig.StartKafka(t, rig.KafkaOptions{Fake: []kfake.Opt{kfake.SeedTopics(1, "t")}})
		k.Fake.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
			if key := kmsg.Key(req.Key()); !allows(kversion.FromString(release), key, req.GetVersion()) {
				t.Errorf("with %s, %s has version %d", release, key.Name(), req.GetVersion())
			}
			return nil, nil, false
		})
		option := "max_version: " + strconv.Quote(release)
		passes(t, k, option)
		in := startInput(t, k, newStore(), "t", option, "consumer_group: g")
		must.Equal(t, payloads(in.take(3)), numbers(1, 3))
		if in.stop(); strings.Contains(in.log.String(), "could not") {
			t.Error("the offsets were not copied")
		}
	}
}

func TestATopicWithoutAnIDIsFetchedByName(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	name, c := k.Topic(t, 1), client(t, k)
	produce(t, k, name, 0, "a")
	described := must.Get(Describe(patient(t), c, []string{name}, false))(t)[0]
	described.ID = NoID
	r := startReader(c, []*partition{newPartition(described, 0, &Cursor{}, 1)}, patience)
	defer r.stop()
	must.Equal(t, payloads(must.Get(r.read(patient(t)))(t).Messages), []string{"a"})
}

func TestAMissingTopicOrBrokerIsReported(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	bothFail(t, k, "absent", "", "absent", "create the topic")
	k.Stop()
	bothFail(t, k, "absent", "", "refused", "seed_brokers")
}

func TestADeadLinkIsReported(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Proxied: true})
	topic, store := k.Topic(t, 1), newStore()
	in := startInput(t, k, newStore(), topic, "timeout: 2s")
	in.connect()
	out, _ := openOutput(t, k, store, topic, "timeout: 2s")
	write(t, out, outgoing(1, 1))
	in.take(1)
	k.Proxy.Stall()
	_, err := out.Write(patient(t), outgoing(2, 3))
	must.Fail(t, err, "no answer")
	must.Fail(t, in.failure(), "no answer")
	k.Proxy.Resume()
	drain(t, out, store, outgoing(2, 3))
	must.Equal(t, payloads(in.take(2)), numbers(2, 3))
}

// drain delivers records as the runner does, starting with an Open.
func drain(t *testing.T, out stream.Output, store stream.Resume, records []stream.Outgoing) {
	ctx, open := patient(t), false
	for len(records) > 0 {
		var progress stream.Progress
		var err error
		if open {
			progress, err = out.Write(ctx, records[:min(len(records), 20)])
		} else {
			progress, err = out.Open(ctx, store)
		}
		if stream.IsFatal(err) || errors.As(err, new(*stream.Refusal)) || ctx.Err() != nil {
			t.Errorf("with %d records left: %v", len(records), err)
			return
		}
		for open = err == nil; len(records) > 0 && records[0].Seq <= progress.Through; {
			records = records[1:]
		}
	}
}

func TestCutConnectionsNeitherLoseNorRepeat(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Proxied: true})
	topic := k.Topic(t, 1)
	random, cuts := rand.New(rand.NewPCG(1, 2)), 0
	// The broker still carries out the request whose connection is cut.
	k.Fake.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		if cuts < 25 && random.IntN(25) == 0 {
			cuts++
			k.Proxy.Cut()
		}
		return nil, nil, false
	})
	env, _ := newEnv()
	out, drained := newTestOutput(t, k, env, topic), make(chan struct{})
	go func() {
		defer close(drained)
		drain(t, out, newStore(), outgoing(1, 3000))
	}()
	defer func() { <-drained }()
	must.Equal(t, payloads(startInput(t, k, newStore(), topic, "consumer_group: g").take(3000)), numbers(1, 3000))
}

func TestABrokerRestart(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Durable: true})
	topic, store := k.Topic(t, 1), newStore()
	in := startInput(t, k, newStore(), topic, "consumer_group: g")
	out, _ := openOutput(t, k, store, topic)
	write(t, out, outgoing(1, 5))
	must.Equal(t, payloads(in.take(5)), numbers(1, 5))
	k.Stop()
	if _, err := out.Write(patient(t), outgoing(6, 9)); err == nil {
		t.Fatal("wrote to a stopped broker")
	}
	must.OK(t, k.Start())
	env, _ := newEnv()
	drain(t, newTestOutput(t, k, env, topic), store, outgoing(1, 9))
	must.Equal(t, payloads(in.take(4)), numbers(6, 9))
}

func TestAChangeOfLeaderIsNoError(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true, Brokers: 2})
	topic := k.Topic(t, 1)
	in := startInput(t, k, newStore(), topic)
	out, _ := openOutput(t, k, newStore(), topic)
	write(t, out, outgoing(1, 1))
	in.take(1)
	must.OK(t, k.Fake.MoveTopicPartition(topic, 0, 1-k.Fake.LeaderFor(topic, 0)))
	write(t, out, outgoing(2, 2))
	var got []string
	for deadline := time.Now().Add(patience); got == nil && time.Now().Before(deadline); {
		messages, err := in.step(patient(t))
		must.OK(t, err)
		got = payloads(messages)
	}
	must.Equal(t, got, []string{"2"})
}

func TestBadOptionsAreBlamed(t *testing.T) {
	const in, out = "seed_brokers: [h]\ntopics: [t]\n", "seed_brokers: [h]\ntopic: t\n"
	for _, c := range [][2]string{
		{"seed_brokers: ['kafka://user:secret@h:9092']\ntopics: [t]", "seed_brokers"},
		{"seed_brokers: ['']\ntopics: [t]", "seed_brokers"},
		{"seed_brokers: [h]\ntopics: [a/b]", "topics"},
		{in + "start_offset: yesterday", "start_offset"},
		{in + "start_offset: committed", "start_offset"},
		{in + "timeout: 1ms", "timeout"},
		{in + "max_version: '2.2'", "max_version"},
		{out + "max_version: newest", "max_version"},
		{in + "sasl: [{mechanism: PLAIN, password: secret}]", "sasl"},
		{in + "tls: {root_cas_file: absent.pem}", "tls.root_cas_file"},
		{in + "tls: {client_certs: [{key: secret}]}", "tls.client_certs"},
		{"seed_brokers: [h]\ntopic: 'a b{c}'", "topic"},
		{"seed_brokers: [h]\ntopic: ''", "topic"},
		{out + "key: '{open'", "key"},
		{out + "partitioner: manual", "partitioner"},
		{out + "partition: first", "partition"},
		{out + "max_message_bytes: 12", "max_message_bytes"},
	} {
		var err error
		if strings.Contains(c[0], "topics") {
			conf, parseErr := Input().Spec.ParseYAML(c[0], nil)
			must.OK(t, parseErr)
			_, err = Input().New(conf, connector.Env{})
		} else {
			conf, parseErr := Output().Spec.ParseYAML(c[0], nil)
			must.OK(t, parseErr)
			_, err = Output().New(conf, connector.Env{})
		}
		if blamed, ok := errors.AsType[*connector.OptionError](err); !ok || blamed.Option != c[1] ||
			strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want an error of %s", c[0], err, c[1])
		}
	}
}
