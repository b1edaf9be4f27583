package json

// A Shape reads all the values of objects that are written like a sample, faster than Members does.
// The zero value matches nothing.
type Shape struct {
	// leads has the text ahead of each value, such as `,"name":`, and then that after the last.
	leads []string
}

// Learn takes an object as the sample, and returns how many members it has. Anything else matches nothing.
func (s *Shape) Learn(doc []byte) (members int) {
	s.leads = s.leads[:0]
	scan, text := scanner{maxDepth: depthLimit}, string(doc)
	if peek(doc, 0) != '{' {
		return 0
	}
	for i, from := 0, 0; i != failed; from = i {
		name, start := scan.nextMember(doc, i, len(s.leads) == 0)
		if name == nil {
			if scan.finish(doc, start) != nil {
				break
			}
			s.leads = append(s.leads, text[from:])
			return len(s.leads) - 1
		}
		s.leads, i = append(s.leads, text[from:start]), scan.value(doc, start, 1)
	}
	s.leads = s.leads[:0]
	return 0
}

// Match reports whether doc is valid and differs from the sample only in its values.
// It puts the text of value n into values[places[n]], and may have put some if it fails.
func (s *Shape) Match(doc []byte, values [][]byte, places []int) bool {
	if len(s.leads) != len(places)+1 {
		return false
	}
	scan, i := scanner{maxDepth: depthLimit}, 0
	for n, place := range places {
		lead := s.leads[n]
		start := i + len(lead)
		if start >= len(doc) || string(doc[i:start]) != lead {
			return false
		}
		if i = start + 1; !isDigit(doc[start]) || !endsValue(peek(doc, i)) {
			if i = scan.value(doc, start, 1); i == failed {
				return false
			}
		}
		values[place] = doc[start:i:i]
	}
	return string(doc[i:]) == s.leads[len(places)]
}
