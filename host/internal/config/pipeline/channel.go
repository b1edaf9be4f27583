package pipeline

import "slices"

// isChannel reports whether an input is a channel, which has whatever ports its sender has.
func (r *reader) isChannel(input string) bool {
	return slices.ContainsFunc(r.Inputs, func(in *Input) bool { return in.Name == input && in.Component.IsChannel() })
}

// checkChannels refuses the options that would change or lose what a channel carries.
func (r *reader) checkChannels() {
	refuse := func(path func(...string) []string, why string, set map[string]bool) {
		for option, isSet := range set {
			if isSet {
				r.fail(path(option), "%s; remove %s", why, option)
			}
		}
	}
	for _, in := range r.Inputs {
		if in.Component.IsChannel() {
			refuse(in.Path, "a channel brings records with their keys, times and watermarks, and drops repeats",
				map[string]bool{
					"format": in.Format.Name != "", "each": in.Each != "", "key": len(in.Key) > 0,
					"time":   in.Time != "",
					"dedupe": in.Dedupe != "",
				})
		}
	}
	for _, out := range r.Outputs {
		if !out.Component.IsChannel() {
			continue
		}
		refuse(out.Path, "a channel carries every record once, and as it is", map[string]bool{
			"format": out.Format.Name != "", "fields": len(out.Fields) > 0, "id_field": out.IDField != "",
			"eager": out.Eager, "when_full": out.DropOldest,
		})
		if slices.ContainsFunc(out.From, func(from Port) bool { return from.Node != out.From[0].Node }) {
			r.fail(out.Path("from"), "a channel carries the ports of one node; give each node a channel of its own")
		}
	}
}
