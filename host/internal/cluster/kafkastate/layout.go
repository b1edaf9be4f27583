package kafkastate

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/changelog"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const layoutVersion = 1

// A layout records how keys are spread over the tasks. Each task stores it, as a version byte and JSON.
type layout struct {
	// Partitions has the count of each input topic.
	Partitions map[string]int `json:"partitions"`
	// Homes has, for each node with keyed state, the count of the topics that its keys follow, or 0 if it is
	// repartitioned.
	Homes map[string]int `json:"homes"`
	Links []string       `json:"links"`
}

func (l *Topology) layout(partitions map[string]int) layout {
	d := layout{Partitions: partitions, Homes: map[string]int{}}
	for node, topics := range l.Homes {
		if d.Homes[node] = 0; topics != nil {
			d.Homes[node] = partitions[topics[0]]
		}
	}
	for _, link := range l.Links {
		d.Links = append(d.Links, link.Name())
	}
	return d
}

func (d layout) change() store.Change {
	text, _ := json.Marshal(d) // It holds only strings and numbers.
	return store.Change{Key: store.Layouts.Key(), Value: append([]byte{layoutVersion}, text...)}
}

// loadLayout returns the zero layout for a task that has none.
func loadLayout(s store.Reader) (d layout, err error) {
	stored, err := s.Get(store.Layouts.Key())
	if stored == nil {
		return d, err
	}
	text, err := wire.Body(stored, layoutVersion)
	if err != nil {
		return d, err
	}
	return d, json.Unmarshal(text, &d)
}

// updateLayout returns the changes that fit a task's store to the topology, or why that would strand state or records.
func (l *Topology) updateLayout(
	ctx context.Context, client *changelog.Client, task int, s store.Reader,
) (changes []store.Change, err error) {
	old, err := loadLayout(s)
	if err != nil {
		return nil, err
	}
	next := l.layout(client.Partitions)
	refuse := func(format string, args ...any) ([]store.Change, error) {
		return nil, pipeline.Problems{l.spec.Problem([]string{"state", "store"}, format, args...)}
	}
	for _, topic := range l.Topics {
		if had, ok := old.Partitions[topic]; ok && had != next.Partitions[topic] {
			return refuse("topic %s now has %d partitions, and had %d; %s",
				topic, next.Partitions[topic], had, changelog.RecountRemedy)
		}
	}
	for _, node := range slices.Sorted(maps.Keys(next.Homes)) {
		if had, ok := old.Homes[node]; !ok || had == next.Homes[node] {
			continue
		}
		if has, err := manifest.HasData(s, node, manifest.Actor); err != nil {
			return nil, err
		} else if has {
			return refuse("the records for %s now reach it by other partitions than its state is in; %s",
				node, changelog.RecountRemedy)
		}
	}
	for _, link := range old.Links {
		if slices.Contains(next.Links, link) {
			continue
		}
		if unread, err := unreadIn(ctx, client, link, task, s); err != nil {
			return nil, err
		} else if unread {
			return refuse("topic %s has records on their way, which this pipeline would never read; %s",
				client.Repartition(link), drainRemedy)
		}
	}
	if was, now := old.change(), next.change(); !slices.Equal(was.Value, now.Value) {
		changes = append(changes, now)
	}
	return changes, nil
}

const drainRemedy = "run the pipeline as it was on one host, and stop that with SIGTERM, which lets it finish them"

func unreadIn(ctx context.Context, client *changelog.Client, link string, task int, s store.Reader) (bool, error) {
	position, err := s.Get(store.Positions.Of(link))
	if err != nil {
		return false, err
	}
	unread, err := client.Unread(ctx, link, task, position)
	if err != nil {
		return false, transient(fmt.Errorf("looking for unread records: %w", err))
	}
	return unread, nil
}
