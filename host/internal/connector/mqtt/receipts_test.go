package mqtt

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/internal/must"
)

func TestReceiptsVersion1Open(t *testing.T) {
	golden, err := os.ReadFile("testdata/receipts-v1.bin")
	must.OK(t, err)
	rs, err := decodeReceipts(golden)
	want := []receipt{
		{1, 0x11111111, 65534, released}, {2, 0x22222222, 65535, released}, {3, 0x33333333, 1, qos1},
		{4, 0x44444444, 2, unreleased},
	}
	if err != nil || !slices.Equal(rs.list, want) || rs.doubt != 2 || rs.held != 4 || rs.newest != (mark{4, 2}) {
		t.Fatalf("%+v, %v", rs, err)
	}
	if !bytes.Equal(rs.commit(rs.newest), golden) {
		t.Error("they are written differently")
	}
	user := []wire.UserProperty{{Name: []byte("unit"), Value: []byte("K")}}
	if sum := receiptSum(hashText("gate"), hashText("plant/press"), 7, user); sum != 0xb0800702 {
		t.Errorf("the checksum has changed to %#x", sum)
	}
	for _, b := range [][]byte{{2, 0, 0, 0}, {1, 0}, golden[:6], golden[:len(golden)-1], {1, 0, 0, 0, 4, 0, 1, 0, 0}} {
		if _, err := decodeReceipts(b); err == nil {
			t.Errorf("% x was accepted", b)
		}
	}
}

func TestReceiptsAreBounded(t *testing.T) {
	rs, _ := decodeReceipts(nil)
	for i := range 3 * maxReceipts {
		rs.receive(&receipt{id: uint16(i%65535 + 1), kind: unreleased}, false)
	}
	stored := rs.commit(rs.newest)
	if _, err := decodeReceipts(stored); err != nil || len(rs.list) != maxReceipts ||
		len(rs.byID) != maxReceipts || len(stored) > 193<<10 {
		t.Errorf("%d receipts and %d ids take %d bytes: %v", len(rs.list), len(rs.byID), len(stored), err)
	}
}

func TestOnlyTheSameMessageIsAResend(t *testing.T) {
	original := receipt{id: 7, sum: 1, kind: qos1}
	for name, c := range map[string]struct {
		receipt
		dup  bool
		want arrival
	}{
		"the same":      {original, true, resent},
		"no DUP flag":   {original, false, fresh},
		"another id":    {receipt{id: 8, sum: 1, kind: qos1}, true, fresh},
		"other content": {receipt{id: 7, sum: 2, kind: qos1}, true, fresh},
		"another QoS":   {receipt{id: 7, sum: 1, kind: unreleased}, true, fresh},
	} {
		rs, _ := decodeReceipts(encodeReceipts([]receipt{original}, 7, 0))
		rs.connected(true)
		if got := rs.receive(&c.receipt, c.dup); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

// FuzzReceipts holds that what is accepted is stored again with nothing lost.
func FuzzReceipts(f *testing.F) {
	f.Add(encodeReceipts([]receipt{{id: 1, kind: qos1}, {id: 2, kind: qos1}, {id: 1, kind: unreleased}}, 1, 3))
	f.Fuzz(func(t *testing.T, stored []byte) {
		rs, err := decodeReceipts(stored)
		if err != nil {
			return
		}
		if again, err := decodeReceipts(rs.commit(rs.newest)); err != nil || !slices.Equal(again.list, rs.list) {
			t.Fatalf("%+v came back as %+v, %v", rs, again, err)
		}
	})
}
