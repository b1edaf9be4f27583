package repartition

import (
	"fmt"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
)

// This file turns an input's position into those of its tasks, and back.

// joinPositions returns the position of an input that reads all that the tasks did, and its topics.
// A partition whose task has no position is unread. It returns nil if none has.
func joinPositions(tasks [][]byte) (joined []byte, topics []string, err error) {
	var whole kafka.Position
	for task, stored := range tasks {
		own, err := kafka.DecodePosition(stored)
		if err != nil {
			return nil, nil, fmt.Errorf("partition %d: %w", task, err)
		}
		for _, t := range own {
			if whole.Find(t.Name) == nil {
				whole, topics = append(whole, kafka.TopicPosition{Name: t.Name, ID: t.ID}), append(topics, t.Name)
			}
			all := whole.Find(t.Name)
			switch {
			case len(t.Cursors) != 1:
				return nil, nil, fmt.Errorf("partition %d: %w", task, kafka.ErrDamagedPosition)
			case t.ID != all.ID && t.ID != kafka.NoID && all.ID != kafka.NoID:
				return nil, nil, fmt.Errorf("topic %s was made anew, and only some partitions have read the new one; "+
					"run the pipeline until all have, or drop the input", t.Name)
			}
			for len(all.Cursors) < task {
				all.Cursors = append(all.Cursors, kafka.Cursor{Epoch: kafka.NoEpoch})
			}
			all.Cursors = append(all.Cursors, t.Cursors[0])
		}
	}
	if whole == nil {
		return nil, nil, nil
	}
	return whole.Encode(), topics, nil
}

// splitPosition returns a task's part of a position, or nil if it has none, and the names by which the engine knows its
// partitions. counts has the topics' present numbers of partitions; all of one that has been added is unread.
func splitPosition(stored []byte, task int, counts map[string]int) (part []byte, partitions []string, err error) {
	whole, err := kafka.DecodePosition(stored)
	var own kafka.Position
	for _, t := range whole {
		at := kafka.Cursor{Epoch: kafka.NoEpoch}
		if task < len(t.Cursors) {
			at = t.Cursors[task]
		} else if task >= counts[t.Name] {
			continue
		}
		own = append(own, kafka.TopicPosition{Name: t.Name, ID: t.ID, Cursors: []kafka.Cursor{at}})
		partitions = append(partitions, kafka.PartitionName(t.Name, task))
	}
	if own == nil {
		return nil, nil, err
	}
	return own.Encode(), partitions, nil
}
