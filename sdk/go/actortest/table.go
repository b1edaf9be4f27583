package actortest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// SetTable gives the rows of the table that a param names: for each identifier, the other columns as a JSON object.
// The harness reads no file, so call it before the first record.
func (h *Harness) SetTable(param string, rows map[string]string) {
	h.tb().Helper()
	tables := h.description.Tables
	i := slices.IndexFunc(tables, func(t struct{ Param string }) bool { return t.Param == param })
	if i < 0 {
		h.check(fmt.Errorf("the actor has no table in the param %q", param))
	}
	if h.host.tables == nil {
		h.host.tables = map[int]map[string][]byte{}
	}
	h.host.tables[i] = map[string][]byte{}
	for id, row := range rows {
		h.host.tables[i][id] = scalar{kind: actor.KindJSON, text: row}.append(nil)
	}
}

// merge adds the members of an object to a payload. Unlike Brume, it sorts them all by name.
func merge(payload, added string) (_ string, ok bool) {
	if !strings.HasPrefix(strings.TrimSpace(payload), "{") {
		payload = `{"value":` + payload + `}`
	}
	var all, more map[string]json.RawMessage
	if json.Unmarshal([]byte(payload), &all) != nil || json.Unmarshal([]byte(added), &more) != nil {
		return "", false
	}
	maps.Copy(all, more)
	text, err := json.Marshal(all)
	return string(text), err == nil
}
