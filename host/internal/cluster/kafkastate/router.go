package kafkastate

import (
	"context"
	"fmt"
	"strings"

	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/changelog"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/decode"
)

// A router is the repartition.Router of a Topology. It samples a topic only once a key has to follow it.
type router struct {
	tasks      int
	partitions map[string]int
	// rule is the producers', if the user has named it.
	rule   *kafka.Partitioner
	sample func(topics []string) (*changelog.Sample, error)

	// follows has the topics that a node's keys follow. Those of the other nodes go by Murmur2.
	follows map[string][]string
	// keys has the fields that a node keys its records by.
	keys    map[string][]string
	readers map[string]*decode.Reader
	// samples are by their topics, with commas between.
	samples map[string]*changelog.Sample
}

func (k *State) newRouter(
	ctx context.Context, parts Parts, topology *Topology, rule *kafka.Partitioner, positions [][]byte,
) *router {
	r := &router{
		tasks: k.client.Tasks, partitions: k.client.Partitions, rule: rule,
		sample:  func(topics []string) (*changelog.Sample, error) { return k.sample(ctx, topics, rule, positions) },
		follows: map[string][]string{}, keys: map[string][]string{}, readers: map[string]*decode.Reader{},
		samples: map[string]*changelog.Sample{},
	}
	for i, in := range parts.Spec.Inputs {
		if byKafkaKey(in) {
			r.follows[in.Name], r.keys[in.Name] = kafka.Topics(parts.Inputs[i])[:1], in.Key
		}
	}
	// A node with no state of its own goes along with the first that it reads.
	first := func(from []pipeline.Port) []string { return r.follows[from[0].Node] }
	for _, a := range parts.Spec.Actors {
		r.follows[a.Name], r.keys[a.Name] = first(a.From), a.Key
		if topics, ok := topology.Homes[a.Name]; ok {
			r.follows[a.Name] = topics
		}
	}
	for _, out := range parts.Spec.Outputs {
		r.follows[out.Name] = first(out.From)
	}
	return r
}

// sample warns of what the user should know about the topics' records.
func (k *State) sample(
	ctx context.Context, topics []string, rule *kafka.Partitioner, positions [][]byte,
) (*changelog.Sample, error) {
	sample, err := k.client.Sample(ctx, topics, positions)
	if err != nil {
		return nil, err
	}
	names := strings.Join(topics, ", ")
	if sample.Stranded {
		k.Log.Warn("some unread records were written before partitions were added, and will not find their keys' state",
			"topic", names)
	}
	if rule != nil && !sample.Fits(*rule) {
		k.Log.Warn("some records are not where "+rule.Name+" would put them; going by --partitioner all the same",
			"topic", names)
	}
	return sample, nil
}

// place is false if the task is only a guess.
func (r *router) place(node string, key []byte) (task int, sure bool, err error) {
	topics := r.follows[node]
	if topics == nil {
		return kafka.Murmur2.Partition(key, r.tasks), true, nil
	}
	names := strings.Join(topics, ",")
	if r.samples[names] == nil {
		if r.samples[names], err = r.sample(topics); err != nil {
			return 0, false, err
		}
	}
	if r.rule != nil {
		return r.rule.Partition(key, r.partitions[topics[0]]), true, nil
	}
	task, sure = r.samples[names].Place(key)
	return task, sure, nil
}

func (r *router) Home(node string, key []byte) (int, error) {
	task, sure, err := r.place(node, key)
	if sure || err != nil {
		return task, err
	}
	topics := r.follows[node]
	choice := "name their rule with --partitioner, one of " + strings.Join(kafka.RuleNames, ", ")
	if len(r.samples[strings.Join(topics, ",")].Fitting) > 0 {
		return 0, admin.InvalidChange(fmt.Sprintf("the state of %s must go where the producers of topic %s put its "+
			"keys, and too few records show where that is for %.80q; %s",
			node, topics[0], key, choice))
	}
	return 0, admin.InvalidChange(fmt.Sprintf("the state of %s must go where the producers of topic %s put its keys, "+
		"and no rule that Brume knows fits the records there; "+
		`give the actor key = "@kafka_key", which repartitions them, or if the producers have changed, %s`,
		node, topics[0], choice))
}

func (r *router) Likely(node string, key []byte) (int, error) {
	task, _, err := r.place(node, key)
	return task, err
}

// KeyAt leaves a record that lacks the node's fields its own key.
func (r *router) KeyAt(node string, rec *record.Record) []byte {
	fields := r.keys[node]
	if len(fields) == 0 {
		return rec.Key
	}
	if r.readers[node] == nil {
		r.readers[node] = decode.NewReader(fields, 0)
	}
	if len(fields) == 1 && strings.HasPrefix(fields[0], "@") {
		// It needs no payload, and that of a dead letter may not parse.
		key, _ := rec.Meta.Get(fields[0][1:])
		return key
	}
	row := make([]record.Value, len(fields))
	if r.readers[node].Read(rec, row) != nil {
		return rec.Key
	}
	key, err := decode.AppendKey(nil, fields, row)
	if err != nil {
		return rec.Key
	}
	return key
}
