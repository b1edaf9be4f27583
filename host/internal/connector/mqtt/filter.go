package mqtt

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A filter is one of an input's topics.
type filter struct {
	// subscription is what the broker is asked for, with + for each named level.
	subscription string
	shared       bool
	levels       []string
	// names holds the field that each level gives, or "".
	names []string
}

func parseFilter(text string) (filter, error) {
	if err := checkText(text); err != nil {
		return filter{}, err
	}
	f := splitFilter(text)
	prefix := strings.TrimSuffix(text, strings.Join(f.levels, "/"))
	if f.shared && (prefix == text || strings.ContainsAny(prefix, "+#") || strings.Contains(prefix, "//")) {
		return filter{}, errors.New("is not of the form $share/group/filter")
	}
	f.names = make([]string, len(f.levels))
	for i, level := range f.levels {
		name := strings.TrimSuffix(strings.TrimPrefix(level, "{"), "}")
		switch {
		case strings.HasPrefix(level, "{{") && strings.HasSuffix(level, "}}") && !strings.ContainsAny(level, "+#"):
			f.levels[i] = name
		case len(name) == len(level)-2 && name != "" && !strings.ContainsAny(name, "{}+#"):
			if slices.Contains(f.names, name) {
				return filter{}, fmt.Errorf("names two levels %q", name)
			}
			f.levels[i], f.names[i] = "+", name
		case strings.ContainsAny(level, "{}"), len(level) > 1 && strings.ContainsAny(level, "+#"):
			return filter{}, fmt.Errorf("has the level %q, but +, # and {name} must each be a whole level", level)
		case level == "#" && i < len(f.levels)-1:
			return filter{}, errors.New("has levels after #; use + for one level")
		}
	}
	f.subscription = prefix + strings.Join(f.levels, "/")
	return f, nil
}

// splitFilter reads a subscription as the broker does.
func splitFilter(subscription string) filter {
	f := filter{subscription: subscription, levels: strings.Split(subscription, "/")}
	switch f.levels[0] {
	case "$share":
		f.shared, f.levels = true, f.levels[min(2, len(f.levels)):]
	case "$queue": // Several brokers' shared subscription without a group.
		f.shared, f.levels = true, f.levels[1:]
	}
	return f
}

// matches reports whether the filter covers a topic, given as its levels.
func (f *filter) matches(topic []string) bool {
	for i, level := range f.levels {
		wild := level == "+" || level == "#"
		switch {
		case wild && i == 0 && strings.HasPrefix(topic[0], "$"):
			return false
		case level == "#":
			return true
		case i == len(topic), !wild && level != topic[i]:
			return false
		}
	}
	return len(f.levels) == len(topic)
}
