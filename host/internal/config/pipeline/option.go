package pipeline

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// A Type is a kind of value that an option takes.
type Type string

// The types of option.
const (
	TypeText     Type = "text"
	TypePath     Type = "path"
	TypeInt      Type = "integer"
	TypeBool     Type = "boolean"
	TypeDuration Type = "duration"
	TypeSize     Type = "size"
	TypeTexts    Type = "list of text"
	TypeTable    Type = "table"
	TypeTables   Type = "list of tables"
)

// An Option is a key of the pipeline file. Parsing, the reference and the JSON Schema all come from it.
type Option struct {
	Name string
	Type Type
	// Default is parsed like a value in the file. Empty if there is none.
	Default  string
	Help     string
	Required bool
	// Choices, if any, are the only values allowed.
	Choices []string
	// Word, if any, may stand in place of an integer.
	Word string
	// Min and Max bound an integer or a size.
	Min, Max int64
	// Fields are the keys of a table, if they are known.
	Fields []Option

	// set checks a value and stores it in the node that the option was made for.
	set func(value any) error
}

func (o Option) or(fallback string) Option { o.Default = fallback; return o }
func (o Option) required() Option          { o.Required = true; return o }

// textAs is an option whose text is handed to parse.
func textAs(name string, parse func(string) error, help string) Option {
	return Option{Name: name, Type: TypeText, Help: help, set: func(value any) error {
		text, err := AsText(value)
		if err != nil {
			return err
		}
		return parse(text)
	}}
}

// optionalText may be empty, as "${PASSWORD:-}" can be.
func optionalText(name string, into *string, help string) Option {
	return textAs(name, func(text string) error { *into = text; return nil }, help)
}

func text(name string, into *string, help string) Option {
	return textAs(name, func(text string) error {
		if strings.TrimSpace(text) == "" {
			return errors.New("is empty; give it a value or remove it")
		}
		*into = text
		return nil
	}, help)
}

func (o Option) asPath() Option { o.Type = TypePath; return o }

func choice(name string, choose func(string), choices []string, help string) Option {
	o := textAs(name, func(text string) error {
		if !slices.Contains(choices, text) {
			return fmt.Errorf("unknown value %q%s", text, suggest.Hint(text, choices))
		}
		choose(text)
		return nil
	}, help)
	o.Choices = choices
	return o
}

// either chooses between two words, of which the first is the default and the second sets into.
func either(name string, into *bool, off, on, help string) Option {
	return choice(name, func(word string) { *into = word == on }, []string{off, on}, help).or(off)
}

func boolean(name string, into *bool, help string) Option {
	return Option{Name: name, Type: TypeBool, Default: "false", Help: help, set: func(value any) (err error) {
		*into, err = AsBool(value)
		return err
	}}
}

func integer(name string, into *int, least, most int64, help string) Option {
	return Option{Name: name, Type: TypeInt, Help: help, Min: least, Max: most, set: func(value any) error {
		n, err := AsInt(value)
		if err != nil {
			return err
		}
		if n < least || n > most {
			return fmt.Errorf("%d is out of range; choose from %d to %d", n, least, most)
		}
		*into = int(n)
		return nil
	}}
}

// orWord lets an integer option take a word instead.
func (o Option) orWord(word string, said *bool) Option {
	number := o.set
	o.Word, o.set = word, func(value any) error {
		if *said = value == word; *said {
			return nil
		}
		if _, err := AsInt(value); err != nil {
			return fmt.Errorf("expected a whole number or %q, not %s", word, Describe(value))
		}
		return number(value)
	}
	return o
}

func size[T int | int64](name string, into *T, least, most int64, help string) Option {
	return Option{Name: name, Type: TypeSize, Help: help, Min: least, Max: most, set: func(value any) error {
		n, err := AsInt(value)
		if text, ok := value.(string); ok {
			n, err = ParseSize(text)
		} else if err != nil {
			err = fmt.Errorf(`expected a size such as "64MiB", not %s`, Describe(value))
		}
		if err != nil {
			return err
		}
		if n < least || n > most {
			return fmt.Errorf("%s is out of range; choose from %s to %s",
				FormatSize(n), FormatSize(least), FormatSize(most))
		}
		*into = T(n)
		return nil
	}}
}

func duration(name string, into *time.Duration, least time.Duration, help string) Option {
	return Option{Name: name, Type: TypeDuration, Help: help, set: func(value any) error {
		if value == int64(0) {
			value = "0s"
		}
		text, ok := value.(string)
		if !ok {
			return fmt.Errorf(`expected a duration with its unit, such as "5s", not %s`, Describe(value))
		}
		d, err := record.ParseDuration(text)
		if err != nil {
			return err
		}
		if d < least {
			return fmt.Errorf("%q is too short; the least is %q", text, least)
		}
		*into = d
		return nil
	}}
}

// An itemError blames one element of a list.
type itemError struct {
	error
	index int
}

func texts(name string, into *[]string, help string) Option {
	return Option{Name: name, Type: TypeTexts, Help: help, set: func(value any) error {
		var list []string
		seen := map[string]bool{}
		for i, item := range AsList(value) {
			text, err := AsText(item)
			switch {
			case err != nil:
				return itemError{err, i}
			case text == "":
				return itemError{errors.New("a name is empty"), i}
			case seen[text]:
				return itemError{errors.New(strconv.Quote(text) + " is listed twice"), i}
			}
			list, seen[text] = append(list, text), true
		}
		if len(list) == 0 {
			return errors.New("the list is empty; name at least one")
		}
		*into = list
		return nil
	}}
}

func table(name string, fields []Option, help string) Option {
	return Option{Name: name, Type: TypeTable, Help: help, Fields: fields}
}

func openTable(name string, into *Table, help string) Option {
	return Option{Name: name, Type: TypeTable, Help: help, set: func(value any) error {
		table, ok := value.(Table)
		if !ok {
			return fmt.Errorf("expected a table, not %s", Describe(value))
		}
		*into = table
		return nil
	}}
}

func tables(name string, into *[]Table, help string) Option {
	return Option{Name: name, Type: TypeTables, Help: help, set: func(value any) error {
		var list []Table
		for i, item := range AsList(value) {
			table, ok := item.(Table)
			if !ok {
				return itemError{fmt.Errorf("expected a table, not %s", Describe(item)), i}
			}
			list = append(list, table)
		}
		if len(list) == 0 {
			return errors.New("the list is empty; add to it or remove it")
		}
		*into = list
		return nil
	}}
}
