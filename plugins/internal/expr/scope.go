package expr

// A Scope gives each name in an expression an index among the values of an [Env].
//
// A name is spelled if its value is copied or read as text, so that 1.10 must not become 1.1.
type Scope struct {
	Field func(name string, spelled bool) int
	// Recall finds a field of an earlier step's record. Without it, a name with dots is a path in the record itself.
	Recall func(step, name string, spelled bool) (int, error)
}

// A reference is a name as it is written. rest is what follows its first dot.
type reference struct {
	first token
	rest  string
}

// bind looks up the names in e, from left to right.
func (e *Expr) bind(scope Scope, spelled bool) (err error) {
	switch first, rest := e.name.first, e.name.rest; {
	case e.op != field:
	case rest == "":
		e.index = scope.Field(first.text, spelled)
	case scope.Recall == nil:
		e.index = scope.Field(first.text+"."+rest, spelled)
	default:
		e.op = recalled
		if e.index, err = scope.Recall(first.text, rest, spelled); err != nil {
			return first.fail(err.Error())
		}
	}
	for i, arg := range e.args {
		want := numberShape
		if e.function != nil {
			want = e.function.wants(i, len(e.args))
		}
		if err := arg.bind(scope, want == textShape || want == anyShape && spelled); err != nil {
			return err
		}
	}
	return nil
}
