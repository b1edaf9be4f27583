package kafka

import (
	"fmt"
	"slices"
	"strconv"
)

// This file turns an input's position into those of its tasks, and back.

// JoinPositions returns the position of an input that reads all that the tasks did, and its topics.
// A partition whose task has no position is unread. It returns nil if none has.
func JoinPositions(tasks [][]byte) (joined []byte, topics []string, err error) {
	var whole position
	for task, stored := range tasks {
		own, err := decodePosition(stored)
		if err != nil {
			return nil, nil, fmt.Errorf("partition %d: %w", task, err)
		}
		for _, t := range own {
			if whole.find(t.name) == nil {
				whole, topics = append(whole, topicPosition{name: t.name, id: t.id}), append(topics, t.name)
			}
			all := whole.find(t.name)
			switch {
			case len(t.cursors) != 1:
				return nil, nil, fmt.Errorf("partition %d: %w", task, errDamagedPosition)
			case t.id != all.id && t.id != [16]byte{} && all.id != [16]byte{}:
				return nil, nil, fmt.Errorf("topic %s was made anew, and only some partitions have read the new one; "+
					"run the pipeline until all have, or drop the input", t.name)
			}
			for len(all.cursors) < task {
				all.cursors = append(all.cursors, cursor{0, noEpoch})
			}
			all.cursors = append(all.cursors, t.cursors[0])
		}
	}
	if whole == nil {
		return nil, nil, nil
	}
	return whole.encode(), topics, nil
}

// SplitPosition returns a task's part of a position, or nil if it has none, and the names by which the engine knows its
// partitions. counts has the topics' present numbers of partitions; all of one that has been added is unread.
func SplitPosition(stored []byte, task int, counts map[string]int) (part []byte, partitions []string, err error) {
	whole, err := decodePosition(stored)
	var own position
	for _, t := range whole {
		at := cursor{0, noEpoch}
		if task < len(t.cursors) {
			at = t.cursors[task]
		} else if task >= counts[t.name] {
			continue
		}
		own, partitions = append(own, topicPosition{t.name, t.id, []cursor{at}}), append(partitions,
			partitionName(t.name, task))
	}
	if own == nil {
		return nil, nil, err
	}
	return own.encode(), partitions, nil
}

func partitionName(topic string, number int) string { return topic + "/" + strconv.Itoa(number) }

// offsetsIn returns the next offset in each partition of a topic, by the first of the positions that has it.
func offsetsIn(positions [][]byte, topic string) (next []int64) {
	for _, stored := range positions {
		whole, _ := decodePosition(stored) // SplitPosition reports one that is damaged.
		if i := slices.IndexFunc(whole, func(t topicPosition) bool { return t.name == topic }); i >= 0 {
			for _, c := range whole[i].cursors {
				next = append(next, c.offset)
			}
			break
		}
	}
	return next
}
