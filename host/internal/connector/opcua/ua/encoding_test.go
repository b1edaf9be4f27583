package ua

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	gopcua "github.com/gopcua/opcua/ua"

	"github.com/brume-edge/brume/internal/must"
)

// gopcua is an independent implementation of the encoding.

func TestNodeIDsAreThoseOfAnotherImplementation(t *testing.T) {
	for _, text := range []string{
		"i=85", "i=2253", "ns=2;i=7", "ns=300;i=7", "ns=2;i=4000000000", `ns=3;s="DB 1"."a;b=c"`, "s=plain",
		"ns=1;g=09087e75-8e5e-499b-954f-f2a9603db28a", "ns=1;b=M/RbKBsRVkePCePcx24oRA==",
	} {
		id := must.Get(ParseNodeID(text))(t)
		must.Equal(t, id.String(), text)
		encoded := must.Get(must.Get(gopcua.ParseNodeID(text))(t).Encode())(t)
		must.Equal(t, (&reader{rest: encoded}).node(), id)
		var theirs gopcua.NodeID
		must.Get(theirs.Decode(writer{}.node(id)))(t)
		must.Equal(t, must.Get(ParseNodeID(theirs.String()))(t), id)
	}
	const escaped = "nsu=urn:a%3Bb%2520c;i=1"
	id := must.Get(ParseNodeID(escaped))(t)
	must.Equal(t, []string{id.URI, id.String()}, []string{"urn:a;b%20c", escaped})
}

func TestStatusNamesAreThoseOfAnotherImplementation(t *testing.T) {
	for code, name := range statusNames {
		must.Equal(t, strings.ToLower(gopcua.StatusCodes[gopcua.StatusCode(code)].Name), strings.ToLower("Status"+name))
	}
}

func samples(t testing.TB) map[string][]byte {
	encoded := map[string][]byte{}
	for want, value := range map[string]any{
		`[true,false]`: []bool{true, false}, `[[[1,2]],[[3,4]]]`: [][][]int32{{{1, 2}}, {{3, 4}}},
		`"09087e75-8e5e-499b-954f-f2a9603db28a"`: gopcua.NewGUID("09087e75-8e5e-499b-954f-f2a9603db28a"),
		`[1.5,"a"]`:                              []*gopcua.Variant{gopcua.MustVariant(1.5), gopcua.MustVariant("a")},
		`"Name"`:                                 &gopcua.QualifiedName{NamespaceIndex: 2, Name: "Name"},
		`"<a/>"`:                                 gopcua.XMLElement("<a/>"),
		`2150891520`:                             gopcua.StatusBadNodeIDUnknown, `null`: time.Time{},
		`16777216`: float32(1 << 24),
	} {
		v := gopcua.DataValue{
			Value: gopcua.MustVariant(value), Status: gopcua.StatusUncertain,
			SourcePicoseconds: 1, ServerPicoseconds: 2,
			SourceTimestamp: time.Unix(1e9, 100), ServerTimestamp: time.Unix(2e9, 200),
		}
		v.UpdateMask()
		encoded[want] = must.Get(v.Encode())(t)
	}
	return encoded
}

func TestValuesOfAnotherImplementation(t *testing.T) {
	for want, encoded := range samples(t) {
		r := valueReader{reader: &reader{rest: encoded}}
		got := r.value()
		must.Equal(t, string(got.JSON), want)
		must.Equal(t, got, Value{1 << 30, 1e18 + 100, 2e18 + 200, got.JSON})
		must.OK(t, r.err)
		must.Equal(t, len(r.rest), 0)
	}
}

func TestValuesThatWouldExhaustMemoryAreRefused(t *testing.T) {
	for _, variant := range []writer{
		writer{isArray | typeDouble}.u32(1<<31 - 1), writer{typeString}.u32(1<<31 - 1),
		writer{isArray + typeNull}.u32(1).u8(0), bytes.Repeat([]byte{typeVariant}, 1<<20),
	} {
		r := valueReader{reader: &reader{rest: append([]byte{1}, variant...)}}
		r.value()
		must.Equal(t, r.err, errMalformed)
	}
}

func FuzzAnswers(f *testing.F) {
	for _, encoded := range samples(f) {
		f.Add(encoded)
		f.Add([]byte(writer{}.u64(0).count(1).object(dataChange, append(writer{}.count(1).u32(7), encoded...))))
	}
	f.Add([]byte("nsu=urn:a%3B;g=09087e75-8e5e-499b-954f-f2a9603db28a"))
	_, encrypted := policies[0].symmetric(Encrypt, make([]byte, nonceSize), make([]byte, nonceSize))
	f.Fuzz(func(t *testing.T, data []byte) {
		values := valueReader{reader: &reader{rest: data}}
		if v := values.value(); values.err == nil && !json.Valid(v.JSON) {
			t.Errorf("a value became %q", v.JSON)
		}
		if id, err := ParseNodeID(string(data)); err == nil {
			must.Equal(t, must.Get(ParseNodeID(id.String()))(t), id)
		}
		if _, err := encrypted.open(append(make([]byte, 16), data...), 16); err == nil {
			t.Error("a forged chunk was opened")
		}
		// These must only return.
		_, _ = new(Message).read(&reader{rest: data})
		_, _ = choose((&reader{rest: data}).endpoints(), Encrypt)
		_ = new(channel).readHeader(&reader{rest: data}, read)
		_, _ = ParseCertificate(data)
	})
}
