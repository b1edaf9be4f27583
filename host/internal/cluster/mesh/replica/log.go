package replica

// A log holds a copy's last entries, for peers that missed them. It is in memory only.
type log struct {
	entries []Entry
	size    int
}

// add keeps the newest entry whatever its size.
func (l *log) add(e Entry, limit int) {
	for l.size += e.size(); l.size > limit && len(l.entries) > 0; {
		l.dropFirst()
	}
	l.entries = append(l.entries, e)
}

func (l *log) dropFirst() {
	l.size -= l.entries[0].size()
	l.entries[0], l.entries = Entry{}, l.entries[1:]
}

func (l *log) oldest(head Position) Position {
	if len(l.entries) == 0 {
		return head
	}
	return l.entries[0].Prev
}

// after returns a copy of the entries that follow p, up to a size but at least one, or none if p is not in the log.
func (l *log) after(p Position, limit int) (entries []Entry) {
	if len(l.entries) == 0 {
		return nil
	}
	at := p.Index - l.entries[0].Prev.Index
	if at >= uint64(len(l.entries)) || l.entries[at].Prev != p {
		return nil
	}
	for _, e := range l.entries[at:] {
		if limit -= e.size(); limit < 0 && len(entries) > 0 {
			break
		}
		entries = append(entries, e)
	}
	return entries
}

// trim forgets the entries that every member has stored.
func (r *Replica) trim() {
	all := r.stored.Position
	for _, member := range r.members {
		if at := r.peers[member].Stored; member != r.cfg.Name && at.Before(all) {
			all = at
		}
	}
	for len(r.log.entries) > 0 && !all.Before(r.log.entries[0].Position()) {
		r.log.dropFirst()
	}
}

// outOfOrder holds the entries that overtook others on their way here, by the position that they follow.
type outOfOrder struct {
	entries map[Position]arrival
	size    int
}

type arrival struct {
	Entry
	reached []string
}

// add drops all earlier entries when it is full. A repair can bring those, but not the newest.
func (w *outOfOrder) add(a arrival, limit int) {
	if w.take(a.Prev); w.entries == nil || w.size+a.size() > limit {
		*w = outOfOrder{entries: map[Position]arrival{}}
	}
	w.entries[a.Prev], w.size = a, w.size+a.size()
}

func (w *outOfOrder) take(prev Position) (arrival, bool) {
	a, ok := w.entries[prev]
	if ok {
		delete(w.entries, prev)
		w.size -= a.size()
	}
	return a, ok
}

func (w *outOfOrder) dropBefore(head Position) {
	for prev := range w.entries {
		if prev.Before(head) {
			w.take(prev)
		}
	}
}
