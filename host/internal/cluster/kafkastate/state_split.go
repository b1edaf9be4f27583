package kafkastate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/repartition"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// split passes put every entry that each task is to start with.
func (k *State) split(
	ctx context.Context, whole store.Reader, how Import, put func(task int, key, value []byte) error,
) error {
	m, err := manifest.Load(whole)
	if err != nil {
		return err
	}
	d := how.Topology.layout(k.client.Partitions)
	var positions [][]byte
	for _, name := range slices.Sorted(maps.Keys(m.Nodes)) {
		node := m.Nodes[name]
		position, err := whole.Get(store.Positions.Of(name))
		if err != nil {
			return err
		}
		override, _, err := store.First(whole, store.Prefix(store.Overrides.Of(name)))
		switch {
		case err != nil:
			return err
		case override != nil:
			k.Log.Warn("leaving out the module or parallelism that was set while the pipeline ran, "+
				"since all hosts run the file's", "node", name)
		case position != nil && node.Uses == kafka.Name:
			positions = append(positions, position)
		case position != nil:
			k.Log.Warn(fmt.Sprintf("input %s was %s, and its position means nothing in Kafka; "+
				"before you start a host, run `%s %s`, after which it reads from start_offset",
				name, node.Uses, k.StateCommand("drop"), name))
		}
		// The router uses Murmur2 for an actor that is not in the file, which may yet be renamed to one that is.
		if _, ok := d.Homes[name]; !ok && node.Kind == manifest.Actor {
			d.Homes[name] = 0
		}
	}
	common, err := how.Topology.linkClocks(whole)
	common = append(common, d.change())
	for task := range k.Tasks() {
		for i := 0; i < len(common) && err == nil; i++ {
			err = put(task, common[i].Key, common[i].Value)
		}
	}
	if err != nil {
		return err
	}
	split := repartition.Split{
		Tasks: k.Tasks(), Partitions: k.client.Partitions,
		Router: k.newRouter(ctx, how.Parts, how.Topology, how.Rule, positions), Put: put,
	}
	return split.Run(whole)
}

// linkClocks starts each link at the watermark that its node had in one store. Until every
// sender has been heard it would otherwise have none, and a late record could reopen a window.
func (l *Topology) linkClocks(whole store.Reader) (changes []store.Change, err error) {
	for _, link := range l.Links {
		least := engine.StoredClock{Watermark: record.EndOfTime, Floor: record.EndOfTime}
		for _, in := range l.spec.Upstream(link.From) {
			clock, err := engine.LoadClock(whole, in.Name)
			if err != nil {
				return nil, err
			}
			if in.PerKey() {
				clock.Watermark = record.NoTime
			}
			least.Watermark, least.Floor = min(least.Watermark, clock.Watermark), min(least.Floor, clock.Floor)
		}
		changes = append(changes, least.Change(link.Name()))
	}
	return changes, nil
}
