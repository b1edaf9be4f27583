package opcua

import (
	"log/slog"
	"slices"

	"github.com/brume-edge/brume/host/internal/connector/opcua/ua"
)

// namespaces turns node ids as they are written into those that the server takes now.
// A download to a controller may give its namespaces other indexes.
type namespaces struct {
	log  *slog.Logger
	uris []string
	// meant has the URI that each written index had when a tag was first found under it.
	meant map[uint16]string
}

// update takes the server's list.
func (n *namespaces) update(uris []string) {
	for index, uri := range n.meant {
		if now := slices.Index(uris, uri); now >= 0 && now != int(index) && now != slices.Index(n.uris, uri) {
			n.log.Warn("a namespace has a new index, which its tags follow until Brume restarts; "+
				"write nsu= and its URI in place of ns=", "uri", uri, "written", index, "now", now)
		}
	}
	n.uris = uris
}

// resolve returns false if the server lacks the namespace that the id names by its URI.
func (n *namespaces) resolve(id ua.NodeID) (ua.NodeID, bool) {
	uri := id.URI
	if uri == "" {
		uri = n.meant[id.Index]
	}
	if index := slices.Index(n.uris, uri); uri != "" && index >= 0 {
		id.URI, id.Index = "", uint16(index)
	}
	return id, id.URI == ""
}

// found notes that a tag's node exists.
func (n *namespaces) found(written ua.NodeID) {
	if written.URI == "" && n.meant[written.Index] == "" && int(written.Index) < len(n.uris) {
		n.meant[written.Index] = n.uris[written.Index]
	}
}
