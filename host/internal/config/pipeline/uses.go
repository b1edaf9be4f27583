package pipeline

// EachVariable visits the variables that the pipeline names, also those in a default, with the path of each value.
func (p *Pipeline) EachVariable(visit func(path []string, name string)) {
	eachValue(nil, p.doc.Root, func(path []string, text string) {
		for _, name := range Variables(text) {
			visit(path, name)
		}
	})
}
