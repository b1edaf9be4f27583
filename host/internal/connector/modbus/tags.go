package modbus

import (
	"cmp"

	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/modbus/bus"
)

const (
	maxTags      = 10_000
	maxNameBytes = 256
	addresses    = 1 << 16
)

// A writtenTag has a tag's options as text, whether they come from TOML or from CSV.
type writtenTag map[string]string

var tagOptions = []string{"name", "address", "table", "type", "order", "bit", "length", "scale", "offset"}

// A tagList checks tags and collects them.
type tagList struct {
	numbering, order string
	names            map[string]bool
	points           []*point
}

func (l *tagList) check() *connector.OptionError {
	if known := []string{"from_0", "from_1", "modicon"}; l.numbering != "" && !slices.Contains(known, l.numbering) {
		return unknown("numbering", l.numbering, known)
	}
	if !slices.Contains(usualOrders, strings.ToUpper(l.order)) {
		return unknown("order", l.order, usualOrders)
	}
	return nil
}

// add adds a tag. With fromManual, an address that looks like a Modicon one needs the option numbering.
func (l *tagList) add(w writtenTag, fromManual bool) *connector.OptionError {
	p := &point{name: w["name"], bit: -1}
	switch {
	case len(l.points) == maxTags:
		return wrong("name", "an input can have %d tags; spread them over several", maxTags)
	case p.name == "" || len(p.name) > maxNameBytes:
		return wrong("name", "a tag needs a name of 1 to %d bytes", maxNameBytes)
	case p.name == "device" || p.name == "time":
		return wrong("name", "every record has the field %q; give the tag another name", p.name)
	case l.names[p.name]:
		return wrong("name", "there is already a tag %q; give one of them another name", p.name)
	}
	if err := l.locate(p, w, fromManual); err != nil {
		return err
	}
	if err := l.setType(p, w); err != nil {
		return err
	}
	if p.End() > addresses {
		return wrong("address", "the tag would end past the last address, %d", addresses-1)
	}
	if err := setScale(p, w); err != nil {
		return err
	}
	l.names[p.name], l.points = true, append(l.points, p)
	return nil
}

// fold makes spellings such as "Holding Register" and "holding_register" equal.
func fold(word string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, word)
}

// lookUp returns the first word of the row that has the word in any spelling, or "".
func lookUp(rows []string, word string) string {
	for _, row := range rows {
		if words := strings.Fields(row); slices.Contains(words, fold(word)) {
			return words[0]
		}
	}
	return ""
}

func firstWords(rows []string) (words []string) {
	for _, row := range rows {
		words = append(words, strings.Fields(row)[0])
	}
	return words
}

// tableNames are in the order of bus.Table. A bare number is not among them: 3 is the function that reads holding
// registers, but also the digit that starts an input register's address.
var tableNames = []string{
	"coil coils coilstatus 0x fc1 fc01",
	"discrete discreteinput discreteinputs inputstatus di 1x fc2 fc02",
	"holding holdingregister holdingregisters hr 4x fc3 fc03",
	"input inputregister inputregisters ir 3x fc4 fc04",
}

var modiconTables = map[int]bus.Table{0: bus.Coil, 1: bus.Discrete, 3: bus.Input, 4: bus.Holding}

// fromModicon reads an address of five or six digits, of which the first names the table. The table is 0 if none.
func fromModicon(number int) (bus.Table, int) {
	size := 10_000
	if number >= 100_000 {
		size = 100_000
	}
	if address := number%size - 1; address >= 0 && address < addresses {
		return modiconTables[number/size], address
	}
	return 0, 0
}

// locate sets the table and the first address.
func (l *tagList) locate(p *point, w writtenTag, fromManual bool) *connector.OptionError {
	if name := w["table"]; name != "" {
		names := firstWords(tableNames)
		if p.Table = bus.Table(1 + slices.Index(names, lookUp(tableNames, name))); p.Table == 0 {
			return unknown("table", name, names)
		}
	}
	number, ok := parseAddress(w["address"])
	if !ok {
		return wrong("address", "%q is no address; write a whole number, such as 10 or 0x0A", w["address"])
	}
	table, address := fromModicon(number)
	if p.Table == bus.Coil && number > 0 && number <= addresses {
		table, address = bus.Coil, number-1 // Its first digit is a 0, which nobody writes.
	}
	looksModicon := table > bus.Coil && table == cmp.Or(p.Table, table)
	switch p.Start = number; {
	case l.numbering == "modicon" && table == 0:
		return wrong("address", "%d is no Modicon address, such as 40001 or 400001 for the first holding register",
			number)
	case l.numbering == "modicon" && table != cmp.Or(p.Table, table):
		return wrong("address", "the Modicon address %d is in the table %s, not %s", number, table, p.Table)
	case l.numbering == "modicon":
		p.Table, p.Start = table, address
	case l.numbering == "from_1" && number == 0:
		return wrong("address", `there is no address 0 with numbering = "from_1"`)
	case l.numbering == "from_1":
		p.Start--
	case looksModicon && number >= addresses:
		return wrong("address", `%d is past the last address; if it means %s %d, set numbering = "modicon"`,
			number, table, address)
	case looksModicon && fromManual && l.numbering == "":
		return wrong("address", `%d may mean %s %d; if so, set numbering = "modicon", and otherwise "from_0"`,
			number, table, address)
	}
	p.Table = cmp.Or(p.Table, bus.Holding)
	return nil
}

func parseAddress(text string) (int, bool) {
	digits, base := strings.ToLower(text), 10
	if hex, ok := strings.CutPrefix(digits, "0x"); ok {
		digits, base = hex, 16
	} else if hex, ok := strings.CutSuffix(digits, "h"); ok {
		digits, base = hex, 16
	}
	number, err := strconv.ParseUint(digits, base, 30)
	return int(number), err == nil
}

// typeNames are followed by those of IEC 61131-3 and of manuals.
var typeNames = []string{
	"uint16 uint word u16 ushort", "int16 int s16 i16 short", "uint32 udint dword u32", "int32 dint s32 i32",
	"uint64 ulint lword u64", "int64 lint s64 i64", "float32 float real f32", "float64 double lreal f64",
	"bool boolean bit", "text string ascii",
}

var numberTypes = map[string]struct {
	kind      kind
	registers int
}{
	"uint16": {unsigned, 1}, "uint32": {unsigned, 2}, "uint64": {unsigned, 4},
	"int16": {signed, 1}, "int32": {signed, 2}, "int64": {signed, 4},
	"float32": {float, 2}, "float64": {float, 4},
}

// setType sets the kind, the size, the order and the bit.
func (l *tagList) setType(p *point, w writtenTag) *connector.OptionError {
	name := lookUp(typeNames, w["type"])
	if name == "" && w["type"] != "" {
		return unknown("type", w["type"], firstWords(typeNames))
	}
	length, lengthErr := strconv.Atoi(w["length"])
	p.kind, p.Count = unsigned, 1
	switch number, isNumber := numberTypes[name]; {
	case p.Table.HasBits() && name != "" && name != "bool":
		return wrong("type", "the table %s holds bits; remove type, or name another table", p.Table)
	case p.Table.HasBits() && w["bit"] != "" && w["bit"] != "0":
		return wrong("bit", "the table %s has one bit at each address; remove bit", p.Table)
	case p.Table.HasBits():
		p.kind = flag
	case name == "text" && (length < 1 || length > p.Table.MaxCount()):
		return wrong("length", "text needs a length of 1 to %d registers, with two characters in each",
			p.Table.MaxCount())
	case name == "text":
		p.kind, p.Count = text, length
	case isNumber:
		p.kind, p.Count = number.kind, number.registers
	}
	if w["length"] != "" && (lengthErr != nil || length != p.Count) {
		return wrong("length", "this type has a length of %d; correct the type, or remove length", p.Count)
	}
	if p.Table.HasBits() {
		return nil
	}
	if written := w["bit"]; written != "" {
		bit, err := strconv.Atoi(written)
		if p.kind == float || p.kind == text {
			return wrong("bit", "only an integer has bits; remove bit, or change the type")
		} else if err != nil || bit < 0 || bit >= 16*p.Count {
			return wrong("bit", "must be from 0, the least significant, to %d", 16*p.Count-1)
		}
		p.bit = bit
	}
	if name == "bool" || p.bit >= 0 {
		p.kind = flag
	}
	order := cmp.Or(w["order"], l.order)
	if p.order = byteOrder(strings.ToUpper(strings.ReplaceAll(order, " ", "")), p); p.order == nil {
		return unknown("order", order, usualOrders)
	}
	return nil
}

// decimal keeps an exponent small, since exact arithmetic would spell it out.
var decimal = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][-+]?\d\d?)?$`)
})

func setScale(p *point, w writtenTag) *connector.OptionError {
	numbers := []*big.Rat{big.NewRat(1, 1), new(big.Rat)}
	changes := false
	for i, option := range []string{"scale", "offset"} {
		if w[option] == "" {
			continue
		}
		if !decimal().MatchString(w[option]) {
			return wrong(option, "%q is no number; write one such as 0.1", w[option])
		}
		number, _ := new(big.Rat).SetString(w[option])
		switch {
		case number.Cmp(numbers[i]) == 0:
			continue
		case p.kind == flag || p.kind == text:
			return wrong(option, "only a number can have this; remove it, or change the type")
		case option == "scale" && number.Sign() == 0:
			return wrong(option, "0 would make every value the same; for no scale, write 1 or nothing")
		}
		numbers[i], changes = number, true
	}
	if changes {
		p.scale, p.offset = numbers[0], numbers[1]
	}
	return nil
}
