package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
)

// KafkaOptions configure a cluster. With none but Brokers set, the cluster named by
// BRUME_TEST_KAFKA is used if there is one; the others need kfake.
type KafkaOptions struct {
	// Brokers is how many kfake starts. The default is one.
	Brokers int
	// Own asks for kfake, for a test that injects faults.
	Own bool
	// Durable keeps the data on disk, so that it outlives Stop.
	Durable bool
	// Proxied puts Proxy between every client and the one broker.
	Proxied bool
	// Fake configures kfake, and Client is what a client then needs to connect.
	Fake   []kfake.Opt
	Client []kgo.Opt
}

// Kafka is a cluster that speaks the Kafka protocol over TCP. One goroutine starts and stops it.
type Kafka struct {
	// Addrs are the seed brokers, as host:port.
	Addrs []string
	// Fake is nil while stopped, and for an outside cluster.
	Fake  *kfake.Cluster
	Proxy *Proxy

	options KafkaOptions
	dir     string
	ports   []int
	topics  []string
}

const kafkaPatience = time.Minute

// StartKafka starts a cluster that ends with the test.
func StartKafka(t testing.TB, options KafkaOptions) *Kafka {
	t.Helper()
	k, err := NewKafka(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	return k
}

// NewKafka starts a cluster. The caller closes it.
func NewKafka(options KafkaOptions) (*Kafka, error) {
	k := &Kafka{options: options}
	own := options.Own || options.Durable || options.Proxied || len(options.Fake) > 0
	if outside := os.Getenv("BRUME_TEST_KAFKA"); outside != "" && !own {
		k.Addrs = strings.Split(outside, ",")
		return k, nil
	}
	k.ports = make([]int, max(options.Brokers, 1))
	if options.Proxied && len(k.ports) > 1 {
		return nil, errors.New("a proxied cluster has one broker")
	}
	var err error
	if options.Durable {
		if k.dir, err = os.MkdirTemp("", "brume-kafka"); err != nil {
			return nil, err
		}
	}
	if err = k.Start(); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

// Start starts a stopped cluster again, on the same ports.
func (k *Kafka) Start() error {
	var ports []int
	listen := func(network, address string) (net.Listener, error) {
		l, err := net.Listen(network, address)
		if err != nil {
			return nil, err
		}
		ports = append(ports, l.Addr().(*net.TCPAddr).Port)
		if !k.options.Proxied {
			return l, nil
		}
		return k.behindProxy(l)
	}
	options := append([]kfake.Opt{kfake.Ports(k.ports...), kfake.ListenFn(listen)}, k.options.Fake...)
	if k.dir != "" {
		options = append(options, kfake.DataDir(k.dir))
	}
	fake, err := kfake.NewCluster(options...)
	if err != nil {
		return fmt.Errorf("starting kfake: %w", err)
	}
	if k.Fake = fake; k.Addrs == nil {
		k.ports, k.Addrs = ports, fake.ListenAddrs()
	}
	return nil
}

// advertised is a listener that gives another address, which the broker then tells its clients.
type advertised struct {
	net.Listener
	addr net.Addr
}

func (a advertised) Addr() net.Addr { return a.addr }

func (k *Kafka) behindProxy(l net.Listener) (_ net.Listener, err error) {
	if k.Proxy == nil {
		if k.Proxy, err = NewProxy(l.Addr().String()); err != nil {
			return nil, errors.Join(err, l.Close())
		}
	}
	addr, err := net.ResolveTCPAddr("tcp", k.Proxy.Addr)
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return advertised{l, addr}, nil
}

// Stop ends kfake in good order.
func (k *Kafka) Stop() {
	if k.Fake != nil {
		k.Fake.Close()
		k.Fake = nil
	}
}

// Restart is Stop and then Start.
func (k *Kafka) Restart() error {
	k.Stop()
	return k.Start()
}

// Close ends kfake and removes its files, or deletes the topics made in an outside cluster.
func (k *Kafka) Close() {
	if k.ports == nil && len(k.topics) > 0 {
		_ = k.with(func(ctx context.Context, client *kgo.Client) error {
			_, err := kadm.NewClient(client).DeleteTopics(ctx, k.topics...)
			return err
		})
	}
	k.Stop()
	if k.Proxy != nil {
		k.Proxy.Close()
	}
	if k.dir != "" {
		os.RemoveAll(k.dir)
	}
}

// Seeds returns the addresses with commas between, as kcat's -b takes them.
func (k *Kafka) Seeds() string { return strings.Join(k.Addrs, ",") }

// Client returns a client that neither lingers nor reads uncommitted records. The caller closes it.
func (k *Kafka) Client(options ...kgo.Opt) (*kgo.Client, error) {
	all := append([]kgo.Opt{
		kgo.SeedBrokers(k.Addrs...), kgo.ProducerLinger(0), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MetadataMinAge(50 * time.Millisecond), kgo.DisableClientMetrics(),
	}, k.options.Client...)
	return kgo.NewClient(append(all, options...)...)
}

func (k *Kafka) with(use func(context.Context, *kgo.Client) error, options ...kgo.Opt) error {
	client, err := k.Client(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), kafkaPatience)
	defer cancel()
	return use(ctx, client)
}

// UniqueName returns a name for a topic or group that no other run has used.
func UniqueName(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:10]) }

// Topic is NewTopic for a test.
func (k *Kafka) Topic(t testing.TB, partitions int, configs ...string) string {
	t.Helper()
	topic, err := k.NewTopic(partitions, configs...)
	if err != nil {
		t.Fatal(err)
	}
	return topic
}

// NewTopic creates a topic with a unique name. Each config is "name=value".
func (k *Kafka) NewTopic(partitions int, configs ...string) (string, error) {
	topic := UniqueName("brume-test")
	return topic, k.CreateTopic(topic, partitions, configs...)
}

// CreateTopic creates the named topic and waits until its partitions have leaders.
func (k *Kafka) CreateTopic(topic string, partitions int, configs ...string) error {
	settings := map[string]*string{}
	for _, config := range configs {
		name, value, _ := strings.Cut(config, "=")
		settings[name] = &value
	}
	return k.with(func(ctx context.Context, client *kgo.Client) error {
		admin := kadm.NewClient(client)
		if _, err := admin.CreateTopic(ctx, int32(partitions), -1, settings, topic); err != nil {
			return fmt.Errorf("creating topic %s: %w", topic, err)
		}
		k.topics = append(k.topics, topic)
		for {
			ends, err := admin.ListEndOffsets(ctx, topic)
			if err == nil && ends.Error() == nil && len(ends[topic]) == partitions || ctx.Err() != nil {
				return ctx.Err()
			}
			time.Sleep(50 * time.Millisecond)
		}
	})
}

// Produce writes each record to the topic and partition that it names.
func (k *Kafka) Produce(records ...*kgo.Record) error {
	return k.with(func(ctx context.Context, client *kgo.Client) error {
		return client.ProduceSync(ctx, records...).FirstErr()
	}, kgo.RecordPartitioner(kgo.ManualPartitioner()))
}

// Committed returns every committed record that the topic holds now, each partition's in order.
func (k *Kafka) Committed(topic string) (records []*kgo.Record, err error) {
	err = k.EachCommitted(topic, func(r *kgo.Record) { records = append(records, r) })
	return records, err
}

// EachCommitted is Committed for a topic that is too large to hold.
func (k *Kafka) EachCommitted(topic string, visit func(*kgo.Record)) error {
	return k.each(topic, kgo.ReadCommitted(), visit)
}

// EachWritten is EachCommitted with the records of aborted transactions too.
func (k *Kafka) EachWritten(topic string, visit func(*kgo.Record)) error {
	return k.each(topic, kgo.ReadUncommitted(), visit)
}

func (k *Kafka) each(topic string, isolation kgo.IsolationLevel, visit func(*kgo.Record)) error {
	return k.with(func(ctx context.Context, client *kgo.Client) error {
		admin := kadm.NewClient(client)
		starts, err := admin.ListStartOffsets(ctx, topic)
		if err = errors.Join(err, starts.Error()); err != nil {
			return err
		}
		// The high watermarks, so as to wait for transactions that are still open.
		ends, err := admin.ListEndOffsets(ctx, topic)
		if err = errors.Join(err, ends.Error()); err != nil {
			return err
		}
		unread := map[int32]int64{}
		for partition, end := range ends[topic] {
			if end.Offset > starts[topic][partition].Offset {
				unread[partition] = end.Offset
			}
		}
		client.AddConsumeTopics(topic)
		for len(unread) > 0 {
			fetches := client.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				return fmt.Errorf("reading %s: %w", topic, err)
			}
			fetches.EachRecord(func(r *kgo.Record) {
				if r.Offset < unread[r.Partition] && !r.Attrs.IsControl() {
					visit(r)
				}
				if r.Offset+1 >= unread[r.Partition] {
					delete(unread, r.Partition)
				}
			})
		}
		return nil
	}, kgo.KeepControlRecords(), kgo.FetchIsolationLevel(isolation), kgo.FetchMaxWait(100*time.Millisecond))
}

// Await reads the topic from its start until it has n committed records.
func (k *Kafka) Await(topic string, n int) (records []*kgo.Record, err error) {
	err = k.with(func(ctx context.Context, client *kgo.Client) error {
		for len(records) < n {
			fetches := client.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				return fmt.Errorf("reading %s, after %d of %d records: %w", topic, len(records), n, err)
			}
			records = append(records, fetches.Records()...)
		}
		return nil
	}, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(100*time.Millisecond))
	return records, err
}

// EachKindOfTransaction runs a test against Kafka 4's transactions, and against those of Kafka 2.7.
func EachKindOfTransaction(t *testing.T, test func(*testing.T, *Kafka)) {
	t.Parallel()
	for name, options := range map[string]KafkaOptions{
		"new": {Own: true, Brokers: 3},
		"old": {Brokers: 3, Fake: []kfake.Opt{kfake.MaxVersions(kversion.V2_7_0())}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, StartKafka(t, options))
		})
	}
}
