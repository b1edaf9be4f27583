package kafkastate

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// Hosts pass reports and plans through the group's coordinator, as this version and then deflated JSON. They must be
// small, since it stores every member's copy of the plan in one record, of 1 MB by default.
const messageVersion = 1

// maxMessage bounds a message's JSON.
const maxMessage = 16 << 20

type message interface {
	report | plan
	// fits reports whether it is about so many tasks, and names none beyond them.
	fits(tasks int) bool
}

func encodeMessage[T message](n T) []byte {
	packed := bytes.NewBuffer([]byte{messageVersion})
	// None of these can fail, in memory and with plain values.
	w, _ := flate.NewWriter(packed, flate.DefaultCompression)
	_ = json.NewEncoder(w).Encode(n)
	_ = w.Close()
	return packed.Bytes()
}

func decodeMessage[T message](data []byte, tasks int) (n T, err error) {
	body, err := wire.Body(data, messageVersion)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(flate.NewReader(bytes.NewReader(body)), maxMessage)).Decode(&n)
	}
	if err == nil && !n.fits(tasks) {
		err = fmt.Errorf("it is not about %d partitions; stop the hosts that started before the topics were changed",
			tasks)
	}
	if err != nil {
		return n, stream.Fatal(fmt.Errorf("cannot read what another host of this pipeline says: %w", err))
	}
	return n, nil
}

func within(numbers []int, from, to int) bool {
	return !slices.ContainsFunc(numbers, func(n int) bool { return n < from || n >= to })
}

func (r report) fits(tasks int) bool { return len(r.Warmth) == tasks && within(r.Owned, 0, tasks) }

func (p plan) fits(tasks int) bool {
	return len(p.Tasks) == tasks && !slices.ContainsFunc(p.Tasks, func(d taskPlan) bool {
		return !within([]int{d.Owner, d.Successor}, nobody, len(p.Peers)) || !within(d.Followers, 0, len(p.Peers))
	})
}
