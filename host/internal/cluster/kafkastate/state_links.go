package kafkastate

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// checkDrained refuses, with a remedy, while one of the links has records that its actor is yet to get.
func (k *State) checkDrained(ctx context.Context, links []string, remedy string) error {
	for _, link := range links {
		for task, s := range k.tasks {
			if unread, err := unreadIn(ctx, k.client, link, task, s); err != nil {
				return err
			} else if unread {
				return admin.InvalidChange(fmt.Sprintf("topic %s has records on their way, which would be lost; %s",
					k.client.Repartition(link), remedy))
			}
		}
	}
	return nil
}

// deadLetterUnread turns the links' unread records into dead letters, in the tasks' copies. It is
// the way out when no host can finish them, as after partitions were added under running hosts.
func (k *State) deadLetterUnread(ctx context.Context) error {
	for _, link := range k.layout.Links {
		var count uint64
		for task, s := range k.tasks {
			n, err := k.deadLetterUnreadIn(ctx, link, task, s)
			if err == nil && n > 0 {
				err = k.holdBack(s, link)
			}
			if count += n; err != nil {
				return fmt.Errorf("partition %d: %w", task, err)
			}
		}
		if _, actor, _ := strings.Cut(link, "."); count > 0 {
			k.Log.Warn(fmt.Sprintf("records on their way to %s are dead letters in the savepoint; "+
				"after the import, and before any host starts, run `%s --node %[1]s`",
				actor, k.StateCommand("replay")), "records", count)
		}
	}
	return nil
}

func (k *State) deadLetterUnreadIn(
	ctx context.Context, link string, task int, s store.Store,
) (count uint64, err error) {
	position, err := s.Get(store.Positions.Of(link))
	if err != nil {
		return 0, err
	}
	letters, err := outbox.OpenLetters(s, 0)
	if err != nil {
		return 0, err
	}
	from, actor, _ := strings.Cut(link, ".")
	var changes []store.Change
	var failure error
	size := 0
	err = k.client.EachUnread(ctx, link, task, position, func(c *record.Carried) bool {
		letter := store.DeadLetter{
			Node: actor, From: pipeline.Port{Node: from, Name: c.Port}.String(),
			Cause:  "it was on its way when the state was exported",
			Origin: c.Origin.String(), At: time.Now().UnixNano(), Key: c.Key, Time: c.Time,
			Meta: c.Meta, Payload: c.Payload,
		}
		count++
		value := letter.Append(nil)
		changes = append(changes, store.Change{Key: store.DeadLetterKey(letters.Last + count), Value: value})
		if size += len(value); size >= importStep {
			failure, changes, size = s.Commit(changes), nil, 0
		}
		return failure == nil
	})
	if err = cmp.Or(err, failure); err != nil || len(changes) == 0 {
		return count, err
	}
	return count, s.Commit(changes)
}

// holdBack lowers the inputs' watermarks to that of a task's link, so that the link's unread records are not late when
// they are replayed. It does so in the first task, which reads every input, since a merge takes the lowest.
func (k *State) holdBack(receiver store.Reader, link string) error {
	reached, err := engine.StoredWatermark(receiver, link)
	if err != nil {
		return err
	}
	s := k.tasks[0]
	m, err := manifest.Load(s)
	if err != nil {
		return err
	}
	var changes []store.Change
	for name, node := range m.Nodes {
		if node.Kind != manifest.Input {
			continue
		}
		clock, err := engine.LoadClock(s, name)
		if err != nil {
			return err
		}
		clock.Watermark = min(clock.Watermark, reached)
		changes = append(changes, clock.Change(name))
	}
	return s.Commit(changes)
}
