package sparkplug

import (
	"bytes"
	"compress/zlib"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/must"
)

func array(data string) proto { return proto{}.Text(16, data) }

func quality(code uint32) proto {
	return proto{}.Uint(10, 7).With(9, proto{}.Text(1, "engUnit").Text(1, "Quality").
		With(2, proto{}.Uint(1, 12).Text(8, "bar"), proto{}.Uint(1, 3).Uint(3, uint64(code))))
}

var table = proto{}.Uint(1, 2).Text(2, "step").Text(2, `"to"`).Text(3, "\x01\x0c").With(4,
	proto{}.With(1, proto{}.Uint(1, 0xff), proto{}.Text(6, "a")), proto{}.With(1, proto{}.Uint(1, 2), proto{}))

// The arrays of integers, booleans and strings are the specification's examples.
var values = []struct {
	datatype datatype
	value    proto
	want     string
}{
	{int8Type, proto{}.Uint(10, 0xe9), "-23"},
	{int8Type, proto{}.Uint(10, 0xffffffe9), "-23"},
	{int16Type, proto{}.Uint(10, 0x8ad0), "-30000"},
	{int32Type, proto{}.Uint(10, 1<<31), "-2147483648"},
	{int32Type, proto{}.Uint(10, math.MaxUint64), "-1"},
	{int64Type, proto{}.Uint(11, 1<<63), "-9223372036854775808"},
	{uint8Type, proto{}.Uint(10, 250), "250"},
	{uint16Type, proto{}.Uint(10, 52360), "52360"},
	{uint32Type, proto{}.Uint(10, math.MaxUint32), "4294967295"},
	{uint32Type, proto{}.Uint(11, math.MaxUint32), "4294967295"},
	{uint64Type, proto{}.Uint(11, math.MaxUint64), "18446744073709551615"},
	{floatType, proto{}.Float(12, 12.1), "12.1"},
	{floatType, proto{}.Float(12, 3e38), "3e+38"},
	{floatType, proto{}.Float(12, float32(math.Inf(1))), "null"},
	{doubleType, proto{}.Double(13, -0.1), "-0.1"},
	{doubleType, proto{}.Double(13, math.NaN()), "null"},
	{booleanType, proto{}.Uint(14, 1), "true"},
	{stringType, proto{}.Text(15, "a\"\n"), `"a\"\n"`},
	{dateTimeType, proto{}.Uint(11, 1256102875335), `"2009-10-21T05:27:55.335Z"`},
	{17, array("\x00\xff"), `"AP8="`},
	{int32Type, proto{}.Uint(7, 1).Uint(10, 0), "null"},
	{int32Type, proto{}, "null"},
	{23, array("\xd0\x8a\x30\x75"), "[-30000,30000]"},
	{24, array("\xff\xff\xff\xff\xfa\xaf\xcb\x12"), "[-1,315338746]"},
	{26, array("\x17\xfa"), "[23,250]"},
	{29, array("\xd9\x9e\x02\xd1\xb2\x76\x37\xe4"), "[16444743074749521625]"},
	{30, array("\xa4\x70\x9d\x3f"), "[1.23]"},
	{doubleArray, array("\xd7\xa2\x05\x68\x5b\xb5\x28\x40"), "[12.354213]"},
	{doubleArray, array(""), "[]"},
	{booleanArray, array("\x0c\x00\x00\x00\x34\xdf"),
		"[false,false,true,true,false,true,false,false,true,true,false,true]"},
	{stringArray, array("ABC\x00\x00hello\x00"), `["ABC","","hello"]`},
	{dateTimeArray, array("\xc7\xd0\x90\x75\x24\x01\x00\x00"), `["2009-10-21T05:27:55.335Z"]`},
	{16, proto{}.With(17, table), `[{"step":-1,"\"to\"":"a"},{"step":2,"\"to\"":null}]`},
	{int32Type, quality(192), "7"},
	{int32Type, quality(0x40000100), "7 uncertain"},
	{int32Type, quality(500), "null stale"},
	{int32Type, quality(0), "null bad"},
	{int32Type, quality(0x80000204), "null bad"},
	{24, array("\x01\x02\x03"), "null bad"},
	{booleanArray, array("\xff\xff\xff\xff\x00"), "null bad"},
	{int8Array, array(strings.Repeat("\x80", 20_000)), "null bad"},
	{16, proto{}.With(17, table.Text(2, "third")), "null bad"},
	{int32Type, proto{}.Text(19, ""), "null bad"},
}

func TestValuesAreReadByTheTypeInTheBirth(t *testing.T) {
	for _, v := range values {
		p := newPlant(t)
		p.send("NBIRTH", append(named("x", v.datatype).Uint(2, 1), v.value...), declare("y", 2, 1))
		p.send("NDATA", append(alias(1), v.value...), change(2, 2))
		p.expect("x="+v.want, "y=1", "x="+v.want, "y=2")
		must.Equal(t, strings.Count(p.log.String(), "tag=g/n/x"), strings.Count(v.want, "bad"))
	}
}

func template(name string, members ...proto) proto {
	return named(name, templateType).With(18, proto{}.With(2, members...).Text(4, "Type").Uint(5, 0))
}

func TestEachMemberOfATemplateIsATag(t *testing.T) {
	p := newPlant(t)
	motor := func(name string, n uint64) proto {
		return template(name, declare("rpm", 1, 900), template("oil", declare("temp", 2, 40))).Uint(2, n)
	}
	definition := named("Type", templateType).With(18, proto{}.With(2, declare("rpm", 1, 0)).Uint(5, 1))
	p.send("NBIRTH", definition, motor("left", 10), motor("right", 11))
	p.expect("left/rpm=900", "left/oil/temp=40", "right/rpm=900", "right/oil/temp=40")
	p.restart()
	p.send("NDATA",
		alias(11).Uint(3, epoch-9000).With(18, proto{}.With(2, change(1, -5), template("oil", change(2, 41)))),
		alias(10).Uint(7, 1))
	p.expect("right/rpm=-5 @-9000", "right/oil/temp=41 @-9000", "left/rpm=null", "left/oil/temp=null")

	deep := declare("x", 1, 1)
	for range maxNesting + 1 {
		deep = template("t", deep)
	}
	p.send("NDATA", deep)
	p.expect("letter: the message's templates are")
}

func compressed(message proto) proto {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write(message)
	_ = w.Close()
	return proto{}.Text(4, "SPBV1.0_COMPRESSED").Text(5, packed.String())
}

func TestACompressedMessageIsBounded(t *testing.T) {
	p := born(t)
	p.publish("spBv1.0/g/NDATA/n", compressed(proto{}.Text(5, strings.Repeat("x", 1<<16))))
	p.expect("letter: the message unpacks to")
}

// FuzzHost sends two messages to a node that is born. Every record must be JSON, and what is stored must open.
func FuzzHost(f *testing.F) {
	for _, v := range values {
		if len(v.value) < 1000 {
			m := append(named("x", v.datatype).Uint(2, 1), v.value...)
			f.Add(uint8(6), []byte(proto{}.With(2, m)),
				[]byte(proto{}.With(2, append(alias(1), v.value...)).Uint(3, 9)))
		}
	}
	nested := proto{}.With(2, template("t", declare("a", 1, 1)))
	f.Add(uint8(27), []byte(nested), []byte(compressed(nested)))
	f.Fuzz(func(t *testing.T, verbs uint8, first, second []byte) {
		p := newPlant(t)
		p.births()
		for i, message := range [][]byte{first, second} {
			verb := Verbs[[]uint8{verbs % 6, verbs / 6 % 6}[i]]
			topic := Namespace + "/g/" + verb + "/n"
			if verb[0] == 'D' {
				topic += "/press"
			}
			p.publish(topic, message)
		}
		p.restart()
		p.host.Advance(time.Minute)
		p.die(7)
		must.Equal(t, p.host.heldBytes, 0)
	})
}
