package modbus

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/tag"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func start(h *connectortest.Harness, options string, args ...any) *connectortest.Reader {
	h.Helper()
	return h.Start(Input(), "{"+fmt.Sprintf(options, args...)+"}", connectortest.NewStore())
}

// fields returns a record without its device and time, which it checks.
func fields(t testing.TB, m record.Message) string {
	t.Helper()
	head := fmt.Sprintf(`{"device":"node","time":"%s",`, record.AppendTime(nil, m.Time))
	rest, ok := strings.CutPrefix(string(m.Payload), head)
	if !ok {
		t.Fatalf("%s does not start with %s", m.Payload, head)
	}
	return strings.TrimSuffix(rest, "}")
}

func next(t testing.TB, r *connectortest.Reader) string {
	t.Helper()
	return fields(t, r.Take(1)[0])
}

// serve starts pymodbus behind a kind of address, and returns the URL.
func serve(t *testing.T, scheme string, values []rig.ModbusValue) (string, *rig.Process) {
	t.Helper()
	if scheme == "rtu" {
		ours, theirs, _ := rig.StartSerialLine(t, t.TempDir())
		return "rtu://" + ours + "?baud=115200", rig.StartModbus(t, rig.ModbusOptions{Port: theirs, Values: values})
	}
	addr := must.Get(rig.FreeAddr())(t)
	return scheme + "://" + addr, rig.StartModbus(t,
		rig.ModbusOptions{Addr: addr, RTU: scheme != "tcp", Values: values})
}

func TestValuesEqualWhatTheServerWasGiven(t *testing.T) {
	var values []rig.ModbusValue
	var tags, want []string
	add := func(v rig.ModbusValue, options, value string) {
		v.Address = 4 * len(values)
		values = append(values, v)
		tags = append(tags, fmt.Sprintf("{name: t%d, address: %d, %s}", v.Address, v.Address, options))
		want = append(want, fmt.Sprintf(`"t%d":%s`, v.Address, value))
	}
	for _, order := range usualOrders {
		for _, v := range [][3]string{
			{"uint16", "16bit_uint", "65279"}, {"int16", "16bit_int", "-32767"},
			{"uint32", "32bit_uint", "4000000001"}, {"int32", "32bit_int", "-123456789"},
			{"uint64", "64bit_uint", "18364758544493064720"}, {"int64", "64bit_int", "-9007199254740993"},
			{"float32", "32bit_float", "-21.7"}, {"float64", "64bit_float", "3.141592653589793"},
		} {
			add(rig.ModbusValue{Type: v[1], Order: order, Value: v[2]}, "type: "+v[0]+", order: "+order, v[2])
		}
	}
	add(rig.ModbusValue{Type: "64bit_int", Order: "CDAB", Value: "-1234567890123"},
		"type: int64, order: GHEFCDAB", "-1234567890123")
	add(rig.ModbusValue{Type: "32bit_float", Value: "nan"}, "type: float32", "null")
	add(rig.ModbusValue{Type: "64bit_float", Value: "-inf"}, "type: float64, scale: 2", "null")
	add(rig.ModbusValue{Value: "3"}, "scale: 0.1", "0.3")
	add(rig.ModbusValue{Value: "401"}, "scale: 0.1, offset: -40", "0.1")
	add(rig.ModbusValue{Type: "32bit_float", Value: "21.7"}, "type: float32, scale: 0.1", "2.17")
	add(rig.ModbusValue{Value: "256"}, "bit: 8", "true")
	add(rig.ModbusValue{Value: "65279"}, "bit: 8", "false")
	add(rig.ModbusValue{Type: "32bit_uint", Order: "CDAB", Value: "131072"},
		"type: uint32, order: CDAB, bit: 17", "true")
	add(rig.ModbusValue{Type: "string", Value: "A\"7\x00junk"}, "type: text, length: 4, order: CDAB", `"A\"7"`)
	add(rig.ModbusValue{Type: "string", Value: "rPse s"}, "type: text, length: 3, order: BADC", `"Press"`)
	add(rig.ModbusValue{Table: "input", Value: "7"}, "table: input", "7")
	for _, table := range []string{"coil", "discrete"} {
		add(rig.ModbusValue{Table: table, Type: "bit", Value: "1"}, "table: "+table, "true")
		add(rig.ModbusValue{Table: table, Type: "bit", Value: "0"}, "table: "+table, "false")
	}
	for _, scheme := range []string{"tcp", "rtu", "rtu+tcp"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			url, _ := serve(t, scheme, values)
			h := connectortest.New(t)
			r := start(h, "url: '%s', every: 1ms, timeout: 30s, tags: [%s]", url, strings.Join(tags, ","))
			for range 3 {
				must.Equal(t, next(t, r), strings.Join(want, ","))
			}
			h.Logged("NaN or infinite")
		})
	}
}

func TestAnIllegalAddressFailsAloneAndIsNamedOnce(t *testing.T) {
	t.Parallel()
	var values []rig.ModbusValue
	var tags, want []string
	// They are more than one request holds, in either table.
	for i := range 300 + 2100 {
		v, value := rig.ModbusValue{Address: i, Table: "holding", Value: strconv.Itoa(i)}, strconv.Itoa(i)
		if i >= 300 {
			v.Table, v.Type, v.Value, value = "coil", "bit", strconv.Itoa(min(i%3, 1)), strconv.FormatBool(i%3 > 0)
		}
		if i == 77 {
			value = "null"
		} else {
			values = append(values, v)
		}
		tags = append(tags, fmt.Sprintf("{name: t%d, address: %d, table: %s}", i, i, v.Table))
		want = append(want, fmt.Sprintf(`"t%d":%s`, i, value))
	}
	url, _ := serve(t, "tcp", values)
	h := connectortest.New(t)
	r := start(h, "url: '%s', every: 1ms, timeout: 30s, tags: [%s]", url, strings.Join(tags, ","))
	for range 5 {
		must.Equal(t, next(t, r), strings.Join(want, ","))
	}
	h.Logged("tag=t77 table=holding address=77", "illegal data address")
	must.Equal(t, strings.Count(h.Logs.String(), "tag="), 1)
	must.Equal(t, r.Status().Tags.Counts(), tag.Counts{tag.Good: 2399, tag.Bad: 1})
}

// awaitReading reads past errors and nulls.
func awaitReading(t testing.TB, r *connectortest.Reader) (got string) {
	t.Helper()
	for r.Retry = true; got == "" || strings.Contains(got, "null"); {
		got = next(t, r)
	}
	return got
}

// awaitGap reads until the record that begins a gap, and returns the error that must follow it.
func awaitGap(t testing.TB, r *connectortest.Reader) error {
	t.Helper()
	for r.Retry = true; next(t, r) != `"a":null`; {
	}
	err := r.Failure()
	if status := r.Status(); len(r.Got) > 0 || status.Connected || status.Tags.Counts()[tag.Good] > 0 {
		t.Fatalf("in an outage there are %d more records, and %+v", len(r.Got), status)
	}
	return err
}

func TestADeviceThatIsOffRestartsOrIsCutOffComesBack(t *testing.T) {
	t.Parallel()
	h, addr := connectortest.New(t), must.Get(rig.FreeAddr())(t)
	cable := rig.StartProxy(t, addr)
	r := start(h, "url: 'tcp://%s', every: 5ms, timeout: 200ms, tags: [{name: a, address: 0}]", cable.Addr)
	must.Fail(t, r.Failure(), cable.Addr+" unit 1")
	must.Equal(t, len(r.Got), 0)

	plc := rig.StartModbus(t, rig.ModbusOptions{Addr: addr, Values: []rig.ModbusValue{{Value: "1"}}})
	must.Equal(t, awaitReading(t, r), `"a":1`)
	plc.Kill()
	must.Fail(t, awaitGap(t, r), "connection was lost")
	rig.StartModbus(t, rig.ModbusOptions{Addr: addr, Values: []rig.ModbusValue{{Value: "2"}}})
	must.Equal(t, awaitReading(t, r), `"a":2`)

	cable.Stall()
	must.Fail(t, awaitGap(t, r), "no answer within 200ms")
	cable.Resume()
	must.Equal(t, awaitReading(t, r), `"a":2`)
	if status := r.Status(); !status.Connected || status.Events["failed_polls"] == 0 {
		t.Errorf("the status is %+v", status)
	}
}

func TestAnAdapterThatIsPluggedInAgainComesBack(t *testing.T) {
	t.Parallel()
	h, dir := connectortest.New(t), t.TempDir()
	r := start(h, "url: 'rtu://%s/ttyA', every: 5ms, timeout: 200ms, tags: [{name: a, address: 0}]", dir)
	must.Fail(t, r.Failure(), "no such port")
	for _, value := range []string{"1", "2"} {
		_, theirs, adapter := rig.StartSerialLine(t, dir)
		plc := rig.StartModbus(t, rig.ModbusOptions{Port: theirs, Values: []rig.ModbusValue{{Value: value}}})
		must.Equal(t, awaitReading(t, r), `"a":`+value)
		must.Get(adapter.Stop(syscall.SIGTERM))(t)
		plc.Kill()
		must.Fail(t, awaitGap(t, r), "no such port")
	}
}

func TestUnitsShareALineWithOneThatIsDead(t *testing.T) {
	for _, scheme := range []string{"tcp", "rtu"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			url, _ := serve(t, scheme, []rig.ModbusValue{{Unit: 1, Value: "11"}, {Unit: 2, Value: "22"}})
			h := connectortest.New(t)
			const options = "url: '%s', unit: %d, every: 1ms, timeout: 300ms, tags: [{name: a, address: 0}]"
			one, two, dead := start(h, options, url, 1), start(h, options, url, 2), start(h, options, url, 3)
			failure := make(chan error)
			go func() { failure <- dead.Failure() }()
			for range 20 {
				must.Equal(t, awaitReading(t, one)+awaitReading(t, two), `"a":11"a":22`)
			}
			must.Fail(t, <-failure, "unit 3: no answer")
		})
	}
}

func TestABlockedPipelineCountsThePollsThatItMissed(t *testing.T) {
	t.Parallel()
	url, _ := serve(t, "tcp", []rig.ModbusValue{{Value: "1"}})
	h := connectortest.New(t)
	r := start(h, "url: '%s', every: 5ms, timeout: 30s, tags: [{name: a, address: 0}]", url)
	next(t, r)
	h.Until("polls are missed", func() bool { return r.Status().Events["missed_polls"] > 10 })
	resumed := time.Now().UnixNano()
	if m := r.Take(1)[0]; m.Time < resumed {
		t.Errorf("%s is from before the pipeline went on", m.Payload)
	}
	h.Logged("polls were missed")
}
