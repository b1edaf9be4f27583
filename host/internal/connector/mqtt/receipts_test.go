package mqtt

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

const firstPage = "\x00\x00\x00\x00\x00\x00\x00\x00"

func size(pages stream.Pages) (bytes int) {
	for name, page := range pages {
		bytes += len(name) + len(page)
	}
	return bytes
}

// apply does to the stored pages what a commit does.
func apply(stored, changed stream.Pages) stream.Pages {
	maps.Copy(stored, changed)
	maps.DeleteFunc(stored, func(_ string, page []byte) bool { return page == nil })
	return stored
}

func TestReceiptsVersion1Open(t *testing.T) {
	golden, err := os.ReadFile("testdata/receipts-v1.bin")
	must.OK(t, err)
	rs, err := decodeReceipts(stream.Pages{"": golden})
	want := []receipt{
		{1, 0x11111111, 65534, released}, {2, 0x22222222, 65535, released}, {3, 0x33333333, 1, qos1},
		{4, 0x44444444, 2, unreleased},
	}
	if err != nil || !slices.Equal(rs.list, want) || rs.doubt != 2 || rs.held != 4 || rs.newest != (mark{4, 2}) {
		t.Fatalf("%+v, %v", rs, err)
	}
	if !bytes.Equal(rs.commit(rs.newest)[firstPage], golden) {
		t.Error("they are written differently")
	}
	user := []wire.UserProperty{{Name: []byte("unit"), Value: []byte("K")}}
	if sum := receiptSum(hashText("gate"), hashText("plant/press"), 7, user); sum != 0xb0800702 {
		t.Errorf("the checksum has changed to %#x", sum)
	}
	for _, b := range [][]byte{{2, 0, 0, 0}, {1, 0}, golden[:6], golden[:len(golden)-1], {1, 0, 0, 0, 4, 0, 1, 0, 0}} {
		if _, err := decodeReceipts(stream.Pages{"": b}); err == nil {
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
		len(rs.byID) != maxReceipts || size(stored) > 199<<10 {
		t.Errorf("%d receipts and %d ids take %d bytes: %v", len(rs.list), len(rs.byID), size(stored), err)
	}
}

// Behind a backlog no ping is answered, so the receipts pile up to their limit.
func TestACommitWritesInProportionToItsMessages(t *testing.T) {
	const batch = 500
	for _, doubt := range []uint8{0, firstDoubt} {
		rs, _ := decodeReceipts(nil)
		rs.doubt = doubt
		stored := stream.Pages{}
		commit := func() {
			t.Helper()
			changed := rs.commit(rs.newest)
			again := must.Get(decodeReceipts(apply(stored, changed)))(t)
			same := func(a, b receipt) bool { return a.id == b.id && a.sum == b.sum && a.kind == b.kind }
			if !slices.EqualFunc(again.list, rs.list, same) || again.newest.id != rs.newest.id {
				t.Fatalf("%d receipts came back as %d others", len(rs.list), len(again.list))
			}
			if size(changed) > 5*(batch+2*pageSize) {
				t.Fatalf("with %d receipts, a commit of %d wrote %d bytes", len(rs.list), batch, size(changed))
			}
		}
		for i := range maxReceipts + 10*batch {
			if rs.receive(&receipt{id: uint16(i + 1), sum: uint32(i), kind: unreleased}, false); i%batch == 0 {
				commit()
			}
		}
		commit()
		// The PUBRELs change the oldest pages, and a confirmation removes them.
		for _, r := range slices.Clone(rs.list[:batch]) {
			rs.release(r.id)
		}
		commit()
		rs.confirmed(0, rs.list[batch-1].seq)
		commit()
		// A later run numbers the receipts anew, and leaves none of the old pages behind.
		rs = must.Get(decodeReceipts(stored))(t)
		rs.connected(false)
		must.Equal(t, apply(stored, rs.commit(rs.newest)), stream.Pages{firstPage: {receiptsVersion, firstDoubt, 0, 0}})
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
		rs, _ := decodeReceipts(stream.Pages{"": encodePage([]receipt{original}, 7, 0)})
		rs.connected(true)
		if got := rs.receive(&c.receipt, c.dup); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

// FuzzReceipts holds that what is accepted is stored again with nothing lost.
func FuzzReceipts(f *testing.F) {
	f.Add(encodePage([]receipt{{id: 1, kind: qos1}, {id: 2, kind: qos1}, {id: 1, kind: unreleased}}, 1, 3))
	f.Fuzz(func(t *testing.T, page []byte) {
		stored := stream.Pages{"": page}
		rs, err := decodeReceipts(stored)
		if err != nil {
			return
		}
		again, err := decodeReceipts(apply(stored, rs.commit(rs.newest)))
		if err != nil || !slices.Equal(again.list, rs.list) {
			t.Fatalf("%+v came back as %+v, %v", rs, again, err)
		}
	})
}
