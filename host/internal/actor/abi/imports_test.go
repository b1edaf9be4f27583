package abi

import (
	"bytes"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A sink is a store that holds nothing, and fails if err is set.
type sink struct{ err error }

func (s sink) Get(Collection, []byte) ([]byte, bool, error) { return nil, false, s.err }
func (s sink) Put(Collection, []byte, []byte) error         { return s.err }
func (s sink) Delete(Collection, []byte) error              { return s.err }
func (s sink) Scan(Collection, []byte, bool) ([]byte, []byte, bool, error) {
	return nil, nil, false, s.err
}

// using runs a guest that ignores the errors of its imports.
func using(t *testing.T, store sink, calls int, use func(Imports)) (err error) {
	in := startFake(t, func(g *fakeGuest, _ []byte) ([]byte, error) {
		use(g)
		return nil, nil
	})
	call := sampleCall()
	call.Collections = store
	for ; calls > 0 && err == nil; calls-- {
		err = in.Process(call, new(Effects))
	}
	return err
}

func TestCollectionBounds(t *testing.T) {
	var c Collection
	long, big := make([]byte, MaxEntryKey+2), wire(kindBytes, MaxValue-5, raw(make([]byte, MaxValue-5)))
	for want, use := range map[string]func(Imports){
		"key 1 is out of range":        func(m Imports) { _, _, _ = m.Get(Collection{Key: 1}, nil) },
		"collection 1 is out of range": func(m Imports) { _ = m.Delete(Collection{Index: 1}, nil) },
		"limit of 1024 bytes":          func(m Imports) { _ = m.Put(c, long[1:], []byte{kindNull}) },
		"entry passes the limit":       func(m Imports) { _, _, _, _ = m.Scan(c, long, false) },
		"cut short":                    func(m Imports) { _ = m.Put(c, nil, nil) },
		"limit of 16 MiB":              func(m Imports) { _ = m.Put(c, nil, append(big, 0)) },
		"limit of 64 MiB": func(m Imports) {
			for range 4 {
				_ = m.Put(c, nil, big)
			}
		},
	} {
		wantTrap(t, using(t, sink{}, 1, use), want, -1)
	}
	if err := using(t, sink{}, 5, func(m Imports) {
		_ = m.Put(c, long[2:], big)
		_, _, _, _ = m.Scan(c, long[1:], false)
	}); err != nil {
		t.Errorf("at the limits: %v", err)
	}
}

func TestStoreErrorsAreNotTraps(t *testing.T) {
	full := errors.New("the disk is full")
	err := using(t, sink{full}, 1, func(m Imports) { _ = m.Delete(Collection{}, nil) })
	if _, trapped := errors.AsType[*Trap](err); trapped || !errors.Is(err, full) {
		t.Errorf("got %#v", err)
	}
}

func TestCollectionsAreRefusedInSetup(t *testing.T) {
	_, err := Load(func(m Imports) (Guest, error) {
		_, _, _ = m.Get(Collection{}, nil)
		return &fakeGuest{description: encode(t, everything)}, nil
	}, Config{})
	if err == nil || !strings.Contains(err.Error(), "only while a record or timer is handled") {
		t.Errorf("got %v", err)
	}
}

func TestParse(t *testing.T) {
	var m imports
	for _, c := range []struct {
		as   uint32
		text string
		want []byte
	}{
		{asNumber, "0071", wire(kindInt, int64(71))},
		{asNumber, "-1.5e0", wire(kindFloat, -1.5)},
		{asNumber, "warm", nil},
		{asDuration, "7d", wire(kindInt, int64(7*24*time.Hour))},
		{asDuration, "soon", nil},
		{asTime, "1970-01-01T01:00:02+01:00", wire(kindTime, int64(2e9))},
		{asTime, "", nil},
		{asJSON, ` {"a\"": [1, "\\", true, null, {}], "b": 1e999}`, wire(kindTable, kindText, `a"`,
			kindList, kindInt, int64(1), kindText, `\`, kindBool, byte(1), kindNull, kindTable, kindEnd, kindEnd,
			kindText, "b", kindJSON, "1e999", kindEnd)},
		{asJSON, "2.5", wire(kindFloat, 2.5)},
		{asJSON, `{"a"`, nil},
		{asJSON, strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1), nil},
		{asCheckedJSON, `{"a": [1]}`, wire(kindNull)},
		{asCheckedJSON, `{"a"`, nil},
		{asCheckedJSON, `{"a":` + strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth) + "}", nil},
		{5, "1", nil},
	} {
		if got, ok := m.Parse(c.as, []byte(c.text)); ok != (c.want != nil) || !bytes.Equal(got, c.want) {
			t.Errorf("%d %.40q: got %q, %v", c.as, c.text, got, ok)
		}
	}
}

func TestZoneOffset(t *testing.T) {
	var m imports
	july := time.Date(2024, 7, 1, 0, 0, 0, 0, time.UTC).UnixNano()
	for zone, want := range map[string]int32{
		"UTC": 0, "Europe/Berlin": 7200, "Etc/GMT+5": -18000, "America/Argentina/Buenos_Aires": -10800,
	} {
		if got, ok := m.ZoneOffset([]byte(zone), july); !ok || got != want {
			t.Errorf("%s: got %d, %v", zone, got, ok)
		}
	}
	unknown := []string{"", "Local", "localtime", "/UTC", "Europe/../UTC", "Europe"}
	for i := range 2 * maxZones {
		unknown = append(unknown, "Mars/Base"+strconv.Itoa(i))
	}
	for _, zone := range unknown {
		if _, ok := m.ZoneOffset([]byte(zone), july); ok || len(m.zones) > maxZones {
			t.Fatalf("%q: known is %v, with %d zones held", zone, ok, len(m.zones))
		}
	}
}

func TestLogFlood(t *testing.T) {
	var out bytes.Buffer
	var now time.Time
	log := newGuestLog(slog.New(slog.NewTextHandler(&out, nil)), func() time.Time { return now })
	for range 1000 {
		log.write(0, []byte("debug lines that nobody sees cost nothing"))
		log.write(2, []byte("two\nlines"+strings.Repeat("x", 1e4)))
	}
	if lines := strings.Count(out.String(), `level=WARN msg="two lines`); lines != logBurst ||
		out.Len() > logBurst*(maxLine+100) {
		t.Errorf("got %d lines in %d bytes", lines, out.Len())
	}
	out.Reset()
	now = now.Add(logPeriod)
	log.write(99, []byte("later"))
	log.write(1, []byte("too soon"))
	log.flush()
	if got := out.String(); !strings.Contains(got, "level=ERROR msg=later dropped_lines=900\n") ||
		!strings.HasSuffix(got, "dropped_lines=1\n") {
		t.Errorf("got %s", got)
	}
}
