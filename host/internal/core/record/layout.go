package record

import (
	"strings"
	"time"
)

// maxLayoutText bounds the text in which a zone is searched for.
const maxLayoutText = 256

// readLayout reads text as a Go layout says. Go's own reading of MST drops the offset of GMT+2 and takes
// unknown names for UTC, so that part is found here, and hidden from Go.
func (c *clock) readLayout(layout string, text []byte) bool {
	numeric := strings.Contains(layout, "-07") || strings.Contains(layout, "Z07")
	before, after, named := strings.Cut(layout, "MST")
	if !named {
		return c.parseLayout(layout, string(text), numeric)
	}
	for at := len(text) - 1; at >= 0 && len(text) <= maxLayoutText; at-- {
		s := cursor{text: text, at: at}
		*c = clock{}
		if n := capitals(text[at:]); numeric && n > 0 {
			s.at += n
		} else {
			c.zone(&s)
		}
		if !s.failed && c.parseLayout(before+"\x00"+after, string(text[:at])+"\x00"+string(text[s.at:]), numeric) {
			return true
		}
	}
	return false
}

// parseLayout sets the date and time, and the offset if the layout has a numeric one.
func (c *clock) parseLayout(layout, text string, numeric bool) bool {
	t, err := time.ParseInLocation(layout, text, time.UTC)
	if c.set(t); numeric {
		_, c.offset = t.Zone()
		c.zoned = true
	}
	return err == nil
}
