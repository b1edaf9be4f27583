package modbus

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/modbus/bus"
	"github.com/brume-edge/brume/internal/must"
)

// A model is a device whose registers hold their own addresses.
type model struct {
	t       *testing.T
	illegal func(address int) bool
	limit   int
	// objection is its answer to a request that it does not like. With outage set, that is its answer to all.
	objection, outage error
	asked             []bus.Span
}

func (m *model) read(s bus.Span) (data []byte, err error) {
	if m.asked = append(m.asked, s); s.Count < 1 || s.Count > 125 {
		m.t.Fatalf("%v breaks the protocol", s)
	}
	if m.outage != nil {
		return nil, m.outage
	}
	for address := s.Start; address < s.End(); address++ {
		if m.illegal(address) || s.Count > m.limit {
			return nil, m.objection
		}
		data = binary.BigEndian.AppendUint16(data, uint16(address))
	}
	return data, nil
}

func registersAt(t *testing.T, addresses ...int) []*point {
	list := tagList{order: "ABCD", names: map[string]bool{}}
	for i, address := range addresses {
		if err := list.add(writtenTag{"name": strconv.Itoa(i), "address": strconv.Itoa(address)}, false); err != nil {
			t.Fatal(err)
		}
	}
	return list.points
}

// poll polls n times, and returns the requests of the last time and the addresses that then had no value.
func (m *model) poll(p *plan, points []*point, n int) (asked []bus.Span, without []int) {
	for range n {
		m.asked, without = nil, nil
		_ = p.poll(m.read, time.Unix(1, 0))
		for _, point := range points {
			if len(point.value) == 0 {
				without = append(without, point.Start)
			} else if string(point.value) != strconv.Itoa(point.Start) {
				m.t.Fatalf("register %d has %s", point.Start, point.value)
			}
		}
	}
	return m.asked, without
}

func holding(start, count int) bus.Span {
	return bus.Span{Table: bus.Holding, Start: start, Count: count}
}

func TestRequestsAreJoinedOnlyWhereThatWorks(t *testing.T) {
	apart := []bus.Span{holding(201, 1), holding(211, 1)}
	for name, c := range map[string]struct {
		objection error
		maxGap    int
		want      []bus.Span
	}{
		"allowed": {nil, 16, []bus.Span{holding(201, 11)}}, "not wanted": {nil, 0, apart},
		"refused": {bus.IllegalAddress, 16, apart}, "ignored": {bus.ErrNoAnswer, 16, apart},
	} {
		points := registersAt(t, 211, 201)
		m := &model{t: t, limit: 125, objection: c.objection}
		m.illegal = func(address int) bool { return c.objection != nil && address > 201 && address < 211 }
		p := newPlan(points, c.maxGap)
		for i := range 5 {
			if asked, without := m.poll(p, points, 1); without != nil || i > 1 && !slices.Equal(asked, c.want) {
				t.Errorf("%s: poll %d asked for %v, and lacks %v", name, i, asked, without)
			}
		}
	}
}

func TestAPlanHealsAfterTheDeviceRefusedEverything(t *testing.T) {
	var addresses []int
	for i := range 300 {
		addresses = append(addresses, i)
	}
	points := registersAt(t, addresses...)
	m, p := &model{t: t, limit: 125, illegal: func(int) bool { return false }}, newPlan(points, 16)
	asked, _ := m.poll(p, points, 1)
	must.Equal(t, asked, []bus.Span{holding(0, 125), holding(125, 125), holding(250, 50)})
	for _, m.outage = range []error{bus.ErrNoAnswer, bus.Exception(4)} {
		_, without := m.poll(p, points, 20)
		must.Equal(t, without, addresses)
		m.outage = nil
		if _, without = m.poll(p, points, 1); without != nil {
			t.Errorf("the first poll afterwards lacks %v", without)
		}
		if asked, _ = m.poll(p, points, 10); len(asked) > 5 {
			t.Errorf("it still asks for %v", asked)
		}
	}
}

func TestEveryLegalTagArrivesFromAnyDevice(t *testing.T) {
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 0))
		addresses, holes := make([]int, 1+r.IntN(60)), make([]int, r.IntN(6))
		for _, list := range [][]int{addresses, holes} {
			for i := range list {
				list[i] = r.IntN(1 + int(seed))
			}
		}
		m := &model{t: t, limit: 1 + r.IntN(200), objection: bus.IllegalAddress}
		m.illegal = func(address int) bool { return slices.Contains(holes, address) }
		// A device that gives its reasons is understood in the first poll. One that says nothing takes longer.
		polls := 1
		if seed%2 == 1 {
			m.objection, polls = bus.ErrNoAnswer, 200
		}
		points := registersAt(t, addresses...)
		p := newPlan(points, r.IntN(30))
		for _, n := range []int{polls, 1, 1, 20} {
			if _, without := m.poll(p, points, n); slices.ContainsFunc(without, func(a int) bool {
				return !m.illegal(a)
			}) {
				t.Fatalf("seed %d: it lacks %v, with holes at %v", seed, without, holes)
			}
		}
	}
}
