package abi

import "bytes"

// Bounds on a nameCache. Names beyond them are rendered each time.
const maxCachedNames, maxCachedName = 256, 64

// A nameCache holds the names of the members in the last value, since an actor mostly emits the same ones again.
type nameCache struct {
	names []cachedName
	// next counts the members of the present value so far.
	next int
}

// A cachedName is a name as the guest encoded it, and as JSON with its colon.
type cachedName struct{ encoded, rendered []byte }

// appendName renders the next member's name and a colon.
func (r *reader) appendName(dst []byte, limit int) []byte {
	c, rest := &r.cache, r.data[r.at:]
	n := c.next
	if c.next++; n < len(c.names) && bytes.HasPrefix(rest, c.names[n].encoded) {
		r.at += len(c.names[n].encoded)
		return append(dst, c.names[n].rendered...)
	}
	name, start := r.memberName(), len(dst)
	dst = append(r.appendString(dst, name, limit), ':')
	if r.err != nil || n > len(c.names) || n == maxCachedNames || len(name) > maxCachedName {
		return dst
	}
	if n == len(c.names) {
		c.names = append(c.names, cachedName{})
	}
	cached := &c.names[n]
	cached.encoded = append(cached.encoded[:0], rest[:len(rest)-r.left()]...)
	cached.rendered = append(cached.rendered[:0], dst[start:]...)
	return dst
}
