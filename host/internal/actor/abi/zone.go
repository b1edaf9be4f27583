package abi

import (
	"regexp"
	"time"
	_ "time/tzdata" // a gateway may have no zone files
)

// maxZones bounds the time zones that one instance keeps loaded.
const maxZones = 128

// zoneName admits no dot and no leading slash, since a zone's name is looked up as a path.
var zoneName = regexp.MustCompile(`^[A-Z][\w+-]{0,31}(/[A-Z][\w+-]{0,31}){0,2}$`)

// A zoneCache maps names to zones, and the names of unknown zones to nil.
type zoneCache map[string]*time.Location

func (m *imports) ZoneOffset(name []byte, at int64) (seconds int32, ok bool) {
	zone, seen := m.zones[string(name)]
	if !seen {
		// "Local" would make results depend on the machine.
		if !zoneName.Match(name) || string(name) == "Local" {
			return 0, false
		}
		if m.zones == nil || len(m.zones) == maxZones {
			m.zones = zoneCache{}
		}
		zone, _ = time.LoadLocation(string(name))
		m.zones[string(name)] = zone
	}
	if zone == nil {
		return 0, false
	}
	_, offset := time.Unix(0, at).In(zone).Zone()
	return int32(offset), true
}
