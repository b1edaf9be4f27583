package api

import (
	"encoding/json"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/core/tag"
)

// maxShownTags keeps the description of a pipeline, which the dashboard asks for every second, small.
const maxShownTags = 200

func describeTags(board *tag.Board) *client.Tags {
	if board == nil {
		return nil
	}
	tags := &client.Tags{Counts: map[string]int{}, Latest: []client.Tag{}}
	for quality, n := range board.Counts() {
		tags.Counts[tag.Quality(quality).String()] = n
	}
	for _, r := range board.List(maxShownTags) {
		t := client.Tag{Name: r.Name, Value: json.RawMessage(r.Value), Quality: r.Quality.String(), Trouble: r.Cause}
		if r.Time != 0 {
			t.Time = time.Unix(0, r.Time).UTC()
		}
		tags.Latest = append(tags.Latest, t)
	}
	return tags
}
