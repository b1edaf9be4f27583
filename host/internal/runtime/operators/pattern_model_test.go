package operators

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An event is a record for a pattern, with its time in seconds.
type event struct {
	key     string
	at      int64
	is      string
	v       int
	payload string
}

type modelStep struct {
	// letters are the values of is that fit. If above is not negative, v must exceed that of the step with that place.
	letters                    string
	above, min, max            int
	directly, distinct, absent bool
}

// A patternModel finds matches by trying every choice of events, as docs/actors.md defines them.
type patternModel struct {
	steps   []modelStep
	within  int64
	overlap bool
	// events are those of one key, in order.
	events []event
}

// A choice has, for each step so far, the places of its events.
type choice [][]int

func (c choice) last() int { return slices.Max(slices.Concat(c...)) }

func (m *patternModel) fits(step, i int, c choice) bool {
	s, e := m.steps[step], m.events[i]
	return strings.Contains(s.letters, e.is) && (s.above < 0 || e.v > m.events[slices.Max(c[s.above])].v)
}

// choose yields every way to give events to the remaining steps, leaving absence aside.
func (m *patternModel) choose(c choice, yield func(choice)) {
	step := len(c) - 1
	s, taken := m.steps[step], c[step]
	if s.absent || len(taken) >= s.min {
		if len(c) == len(m.steps) {
			yield(c)
		} else {
			m.choose(append(slices.Clone(c), nil), yield)
		}
	}
	if s.absent || len(taken) == s.max {
		return
	}
	for i := c.last() + 1; i < len(m.events) && m.events[i].at <= m.events[c[0][0]].at+m.within; i++ {
		repeats := slices.ContainsFunc(taken, func(j int) bool { return m.events[j].v == m.events[i].v })
		if m.fits(step, i, c) && (!s.distinct || !repeats) && (!s.directly || i == c.last()+1) {
			m.choose(append(slices.Clone(c[:step]), append(slices.Clone(taken), i)), yield)
		}
	}
}

// forbidden reports whether an event fits an absent step in its gap.
func (m *patternModel) forbidden(c choice) bool {
	for step, s := range m.steps {
		if !s.absent {
			continue
		}
		after := slices.Concat(c[step:]...)
		for i := c[:step].last() + 1; i < len(m.events) && m.events[i].at <= m.events[c[0][0]].at+m.within; i++ {
			if (len(after) == 0 || i < after[0]) && m.fits(step, i, c) {
				return true
			}
		}
	}
	return false
}

func (m *patternModel) endsAbsent() bool { return m.steps[len(m.steps)-1].absent }

// prefer orders matches by their ends, their first events, and then by what they do with each event.
func (m *patternModel) prefer(a, b choice) int {
	if order := cmp.Compare(a.last(), b.last()); order != 0 && !m.endsAbsent() {
		return order
	}
	for i := range m.events {
		has := func(places []int) bool { return slices.Contains(places, i) }
		if order := cmp.Compare(slices.IndexFunc(b, has), slices.IndexFunc(a, has)); order != 0 {
			return order
		}
	}
	return 0
}

func (m *patternModel) matches() (results []emitted) {
	var best []choice
	for first := range m.events {
		var all []choice
		if m.fits(0, first, nil) {
			m.choose(choice{{first}}, func(c choice) { all = append(all, c) })
		}
		if all = slices.DeleteFunc(all, m.forbidden); len(all) > 0 {
			best = append(best, slices.MinFunc(all, m.prefer))
		}
	}
	slices.SortFunc(best, m.prefer)
	used := -1
	for _, c := range best {
		if m.overlap || c[0][0] > used {
			results, used = append(results, m.result(c)), c.last()
		}
	}
	return results
}

func (m *patternModel) result(c choice) emitted {
	first, end := m.events[c[0][0]], m.events[c.last()].at
	if m.endsAbsent() {
		end = first.at + m.within
	}
	var members []string
	for step, places := range c {
		var payloads []string
		for _, i := range places {
			payloads = append(payloads, m.events[i].payload)
		}
		if len(payloads) > 0 {
			members = append(members, fmt.Sprintf(`"s%d":[%s]`, step, strings.Join(payloads, ",")))
		}
	}
	return emitted{key: first.key, time: end * 1e9,
		payload: fmt.Sprintf(`{"key":%q,"start":%q,"end":%q,"matched":{%s}}`,
			first.key, stamp(first.at*1e9), stamp(end*1e9), strings.Join(members, ","))}
}
