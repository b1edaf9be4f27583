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
	var whole Position
	for task, stored := range tasks {
		own, err := DecodePosition(stored)
		if err != nil {
			return nil, nil, fmt.Errorf("partition %d: %w", task, err)
		}
		for _, t := range own {
			if whole.Find(t.Name) == nil {
				whole, topics = append(whole, TopicPosition{Name: t.Name, ID: t.ID}), append(topics, t.Name)
			}
			all := whole.Find(t.Name)
			switch {
			case len(t.Cursors) != 1:
				return nil, nil, fmt.Errorf("partition %d: %w", task, ErrDamagedPosition)
			case t.ID != all.ID && t.ID != [16]byte{} && all.ID != [16]byte{}:
				return nil, nil, fmt.Errorf("topic %s was made anew, and only some partitions have read the new one; "+
					"run the pipeline until all have, or drop the input", t.Name)
			}
			for len(all.Cursors) < task {
				all.Cursors = append(all.Cursors, Cursor{0, NoEpoch})
			}
			all.Cursors = append(all.Cursors, t.Cursors[0])
		}
	}
	if whole == nil {
		return nil, nil, nil
	}
	return whole.Encode(), topics, nil
}

// SplitPosition returns a task's part of a position, or nil if it has none, and the names by which the engine knows its
// partitions. counts has the topics' present numbers of partitions; all of one that has been added is unread.
func SplitPosition(stored []byte, task int, counts map[string]int) (part []byte, partitions []string, err error) {
	whole, err := DecodePosition(stored)
	var own Position
	for _, t := range whole {
		at := Cursor{0, NoEpoch}
		if task < len(t.Cursors) {
			at = t.Cursors[task]
		} else if task >= counts[t.Name] {
			continue
		}
		own, partitions = append(own, TopicPosition{t.Name, t.ID, []Cursor{at}}), append(partitions,
			PartitionName(t.Name, task))
	}
	if own == nil {
		return nil, nil, err
	}
	return own.Encode(), partitions, nil
}

func PartitionName(topic string, number int) string { return topic + "/" + strconv.Itoa(number) }

// offsetsIn returns the next offset in each partition of a topic, by the first of the positions that has it.
func offsetsIn(positions [][]byte, topic string) (next []int64) {
	for _, stored := range positions {
		whole, _ := DecodePosition(stored) // SplitPosition reports one that is damaged.
		if i := slices.IndexFunc(whole, func(t TopicPosition) bool { return t.Name == topic }); i >= 0 {
			for _, c := range whole[i].Cursors {
				next = append(next, c.Offset)
			}
			break
		}
	}
	return next
}
