package latest

import (
	"slices"
	"strings"

	"github.com/brume-edge/brume/plugins/internal/timeline"
	"github.com/brume-edge/brume/sdk/go/actor"
)

const maxTags, maxRecent = 4096, 16

// tags holds each tag's latest reading, sorted by name. So that a reading does not write a whole row to the disk, the
// recent ones are kept apart, and merged into the others now and then.
type tags struct {
	recent actor.State[timeline.Readings]
	// merged has one entry, whose length is size. Unlike a State, it is read only when needed.
	merged actor.Map[int, timeline.Readings]
	size   actor.State[int]
}

func newTags(s *actor.Setup) tags {
	return tags{
		actor.NewState[timeline.Readings](s, "recent"), actor.NewMap[int, timeline.Readings](s, "tags"),
		actor.NewState[int](s, "size"),
	}
}

func find(list timeline.Readings, name string) (int, bool) {
	return slices.BinarySearchFunc(list, name, func(r timeline.Reading, name string) int {
		return strings.Compare(r.Name, name)
	})
}

func put(list timeline.Readings, r timeline.Reading) timeline.Readings {
	i, found := find(list, r.Name)
	if !found {
		return slices.Insert(list, i, r)
	}
	list[i] = r
	return list
}

func (t tags) all(ctx *actor.Context) timeline.Readings {
	all, _ := t.merged.Get(ctx, 0)
	for _, r := range t.recent.Get(ctx) {
		all = put(all, r)
	}
	return all
}

// set stores a reading, unless its tag would be one too many.
func (t tags) set(ctx *actor.Context, r timeline.Reading) bool {
	if t.size.Get(ctx)+len(t.recent.Get(ctx)) >= maxTags {
		if all := t.all(ctx); len(put(all, r)) > maxTags {
			return false
		}
	}
	recent := t.recent.Edit(ctx)
	if *recent = put(*recent, r); len(*recent) > maxRecent {
		all := t.all(ctx)
		t.merged.Set(ctx, 0, all)
		t.size.Set(ctx, len(all))
		*recent = (*recent)[:0]
	}
	return true
}
