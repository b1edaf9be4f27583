package aggregate

// Postpone adds n to the seq of each record in a summary, which puts them after n others of equal time.
func (s Summary) Postpone(n int64) {
	for i := range s {
		p := &s[i]
		p.best.seq += n
		for j := range p.items {
			p.items[j].seq += n
		}
	}
}
