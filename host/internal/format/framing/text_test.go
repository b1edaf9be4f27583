package framing

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/internal/must"
)

func encoded(name, label string) Options {
	o := in(name)
	o.Format = o.Format.With("encoding", label)
	return o
}

func TestNamedEncodings(t *testing.T) {
	for label, word := range map[string]string{"shift_jis": "表示", "gbk": "状态", "windows-1252": "°€", "utf-16le": "温"} {
		encoder := must.Get(htmlindex.Get(label))(t).NewEncoder()
		for name, text := range map[string]string{
			"csv": "W,n\nW,1\nW,2\n", "json": "\n{\"W\":\"W\",\"n\":1}\n{\"W\":\"W\",\"n\":2}",
		} {
			text = strings.ReplaceAll(text, "W", word)
			want := strings.ReplaceAll(`2:{"W":"W","n":1} 3:{"W":"W","n":2}`, "W", word)
			check(t, must.Get(encoder.String(text))(t), encoded(name, label), want)
			check(t, format.BOM+text, encoded(name, label), want)
		}
	}
}

func TestTextInAnotherEncodingIsRefused(t *testing.T) {
	check(t, "a,b\n1,\xb0\n2,x\n", in("csv"), `2:! 3:{"a":2,"b":"x"}`)
	check(t, "{\"a\":\"\xb0\"}\n{\"a\":2}\n", in("json"), `1:! 2:{"a":2}`)
	check(t, "a,b\n1,\x81\n2,x\n", encoded("csv", "shift_jis"), `2:! 3:{"a":2,"b":"x"}`)
	_, _, err := readAll(strings.NewReader("a,\xb0C\n1,2\n"), in("csv"))
	must.Fail(t, err, "encoding")
}

func TestAPositionOutlastsSettingTheEncoding(t *testing.T) {
	const before, added = "a,b\n1,\xb0\xb0\xb0\nb,a\n\xe9,2\n", "\xfc,3\n"
	_, stops, err := readAll(strings.NewReader(before), in("csv"))
	must.OK(t, err)
	o := encoded("csv", "windows-1252")
	o.From = stops[len(stops)-1].mark
	got, stops, err := readAll(strings.NewReader(before+added), o)
	must.OK(t, err)
	must.Equal(t, got, []string{`5:{"b":"ü","a":3}`})

	o = encoded("csv", "gbk")
	o.From = stops[0].mark
	_, _, err = readAll(strings.NewReader(before+added), o)
	must.Fail(t, err, "another encoding")
}

func TestResumingBelowAChangedHeader(t *testing.T) {
	for _, eol := range []string{"\n", "\r\n", "\r"} {
		text := strings.ReplaceAll("t,a\ns,V\n1,2\na,t\nV,s\n3,4\n5,6\nt,a\n7,8\n9,0\n", "\n", eol)
		check(t, text, in("csv"), `3:{"t":1,"a":2} 6:{"a":3,"t":4} 7:{"a":5,"t":6} 9:{"t":7,"a":8} 10:{"t":9,"a":0}`)
	}
}

func TestAPreambleMayOutgrowTheBuffer(t *testing.T) {
	told := in("csv")
	told.Format = told.Format.With("header_row", "30001")
	for mark, o := range map[string]Options{"#": in("csv"), "-": told} {
		got, _, err := readAll(strings.NewReader(strings.Repeat(mark+strings.Repeat("x", 99)+"\n",
			30_000)+"a,b\n1,2\n"), o)
		must.OK(t, err)
		must.Equal(t, got, []string{`30002:{"a":1,"b":2}`})
	}
}
