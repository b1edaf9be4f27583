package modbus

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/must"
)

// load makes an input, and describes its tags.
func load(t *testing.T, options, csv string) (string, error) {
	h := connectortest.New(t)
	must.OK(t, os.WriteFile(filepath.Join(h.Env.Dir, "tags.csv"), []byte(csv), 0o600))
	if !strings.Contains(options, "url") {
		options = "url: 'tcp://plc', " + options
	}
	in, err := h.NewInput(Input(), "{"+options+"}")
	if err != nil {
		return "", err
	}
	var tags []string
	for _, p := range in.(*input).tags {
		tags = append(tags, fmt.Sprintf("%s %s %d %v %v", p.name, p.Table, p.Start, p.order, p.scale))
	}
	return strings.Join(tags, "; "), nil
}

func TestMistakesNameTheirOption(t *testing.T) {
	for options, want := range map[string]string{
		"url: 'plc:502'":                     `url: is not a Modbus address; write "tcp://`,
		"url: 'tcp://plc:70000'":             "there is no port 70000",
		"url: 'rtu://dev/ttyS0'":             "url: is not",
		"url: 'rtu:///dev/ttyS0?buad=9600'":  `did you mean "baud"`,
		"url: 'rtu:///dev/ttyS0?parity=yes'": "even, odd or none",
		"url: 'rtu:///dev/ttyS0', unit: 0":   "unit: must be from 1 to 247",
		"unit: 256":                          "unit: must be from 0 to 255",
		"every: 0s":                          "every: must be more than 0",
		"order: ABC":                         "order: unknown",
		"tags: []":                           "nothing to read",
	} {
		_, err := load(t, options, "")
		must.Fail(t, err, want)
	}
	for tag, want := range map[string]string{
		"name: a, address: 1":                  "name: there is already",
		"name: time, address: 1":               "name: every record has",
		"name: b, address: -1":                 "address: \"-1\" is no address",
		"name: b, address: 65535, type: int32": "address: the tag would end past",
		"name: b, address: 400011": "address: 400011 is past the last address; " +
			"if it means holding 10",
		"name: b, address: 1, type: flaot32":            `type: unknown type "flaot32"; did you mean "float32"`,
		"name: b, address: 1, table: holdin":            "table: unknown",
		"name: b, address: 1, table: coil, type: int16": "type: the table coil holds bits",
		"name: b, address: 1, type: text":               "length: text needs",
		"name: b, address: 1, length: 2":                "length: this type has a length of 1",
		"name: b, address: 1, bit: 16":                  "bit: must be from 0",
		"name: b, address: 1, type: float32, bit: 1":    "bit: only an integer",
		"name: b, address: 1, type: int32, order: AABB": "order: unknown",
		"name: b, address: 1, bit: 1, scale: 2":         "scale: only a number",
		"name: b, address: 1, scale: 0":                 "scale: 0 would",
		"name: b, address: 1, offset: .nan":             "offset:",
	} {
		_, err := load(t, "tags: [{name: a, address: 0}, {"+tag+"}]", "")
		must.Fail(t, err, "tags.1."+want)
	}
}

const plainTags = "name,table,address,type,order,scale\n" +
	"temp,holding,10,float32,CDAB,0.1\nflow,input,0,int16,,\nrun,coil,4,,,\n"

func TestTagListsAsPlantsKeepThem(t *testing.T) {
	const want = "temp holding 10 [2 3 0 1] 1/10; flow input 0 [0 1] <nil>; run coil 4 [] <nil>"
	for csv, options := range map[string]string{
		plainTags: "",
		"\ufeffPress 4 register map;;;;;;\r\n\r\nTag Name;Register Type;Address;Data Type;Byte Order;Factor;Unit\r\n" +
			"temp;Holding Register;0x0A;REAL;cdab;0,1;°C\r\n;;;;;;\r\nFlows;;;;;;\r\n;Coil;3;;;;\r\n" +
			"flow;Input Register;0;INT;-;1;l/min\r\n" +
			"run;Coil;4;BOOL;;1;\r\n": "",
		"Tag\tRegister\tType\tScale\ntemp\t40011\tfloat\t0.1\nflow\t300001\tint16\t\nrun\t00005\tbool\t\n": "" +
			", numbering: modicon, order: CDAB",
		"name,slave,function,address,type,scale\ntemp,2,03,11,f32,0.1\ntemp,3,3,1,f32,1\n" +
			"flow,2,4,1,s16,\nrun,,1,5,,\n": "" +
			", numbering: from_1, order: CDAB, unit: 2",
	} {
		must.Equal(t, must.Get(load(t, "tags_from: tags.csv"+options, csv))(t), want)
	}
}

func TestATagsNameKeepsItsSpelling(t *testing.T) {
	got := must.Get(load(t, "tags_from: tags.csv", "name,address\nNA,1\n1.10,2\n1.1,3\nTRUE,4\n-,5\n"))(t)
	must.Equal(t, strings.ReplaceAll(got, " [0 1] <nil>", ""),
		"NA holding 1; 1.10 holding 2; 1.1 holding 3; TRUE holding 4")
}

func TestAnUnclearTagListIsRefusedWithItsLine(t *testing.T) {
	for csv, want := range map[string]string{
		plainTags + "\nlevel,holding,12,flaot,,\n": `tags.csv:6: type: unknown type "flaot"`,
		plainTags + "level,holding,,,,\n":          `tags.csv:5: address: "" is no address`,
		"name,address\na,1\nb,40002\n":             "tags.csv:3: address: 40002 may mean holding 1",
		"name,table,address\na,3,1\n":              `tags.csv:2: table: unknown table "3"`,
		"name,adresse\na,1\n":                      `needs a column "address"; rename one of`,
		"name,address,register\na,1,2\n":           `"address" and "register" both give the address`,
		"name,address,offset\na,1,1\nb,5,5\n":      "repeats the addresses",
		"name,address\n":                           "tags.csv has no tags",
	} {
		_, err := load(t, "tags_from: tags.csv", csv)
		must.Fail(t, err, want)
	}
}

// Whatever tag is accepted makes valid JSON of any registers.
func FuzzTagList(f *testing.F) {
	f.Add(plainTags, []byte("\xff\xf0\x00\x01"))
	f.Add("name;address;type;length;bit;offset\na;1;text;3;;\nb;2;int64;;63;\nc;3;double;;;1e99\n", []byte("\x7f\xef"))
	f.Fuzz(func(t *testing.T, csv string, registers []byte) {
		list := tagList{order: "ABCD", names: map[string]bool{}}
		_ = list.addFile(tagFile{"tags.csv", []byte(csv)}, 1, slog.New(slog.DiscardHandler))
		for _, p := range list.points {
			if p.take(p.Span, append(registers, make([]byte, 250)...)); p.fault == nil && !json.Valid(p.value) {
				t.Fatalf("%+v has the value %s", p, p.value)
			}
		}
	})
}
