package mqtt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/sparkplug"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// Receipts are stored in pages, so that a commit writes only those that it changes. A page is, big-endian,
//
//	version u8 = 1, doubt u8, the newest message's packet id u16
//	to the end, for each run of consecutive packet ids: kind u8, first id u16, count u16, then a checksum u32 for each
//
// The pages' names sort in the order of their receipts. Only the last page's doubt and newest id count.
// If there is doubt and any receipt is not unreleased, the last of them all is not acknowledged.
const (
	receiptsVersion = 1
	receiptsHeader  = 4
	runHeader       = 5
	// pageSize is how many consecutive seqs share a page.
	pageSize = 128
)

var errDamagedReceipts = errors.New("the stored MQTT receipts are damaged; restore the state from a savepoint")

// changedPages returns what turns the stored pages into those of list. The last page is always among them.
func (rs *receipts) changedPages(list []receipt, newestID uint16) stream.Pages {
	changed := stream.Pages{}
	for name := range rs.pages {
		changed[name] = nil
	}
	for last := false; !last; {
		var number uint64
		if len(list) > 0 {
			number = list[0].seq / pageSize
		}
		name, n := string(binary.BigEndian.AppendUint64(nil, number)), countThrough(list, (number+1)*pageSize-1)
		page := list[:n]
		list, last = list[n:], n == len(list)
		if last || !slices.Equal(page, rs.pages[name]) {
			changed[name], rs.pages[name] = encodePage(page, newestID, rs.doubt), slices.Clone(page)
		} else {
			delete(changed, name)
		}
	}
	maps.DeleteFunc(rs.pages, func(name string, _ []receipt) bool {
		page, isChanged := changed[name]
		return isChanged && page == nil
	})
	return changed
}

func encodePage(list []receipt, newestID uint16, doubt uint8) []byte {
	b := make([]byte, 0, receiptsHeader+runHeader+4*len(list))
	b = binary.BigEndian.AppendUint16(append(b, receiptsVersion, doubt), newestID)
	for len(list) > 0 {
		first, n := list[0], 1
		for n < len(list) && list[n].kind == first.kind && list[n].id == first.id+uint16(n) {
			n++
		}
		b = binary.BigEndian.AppendUint16(append(b, byte(first.kind)), first.id)
		b = binary.BigEndian.AppendUint16(b, uint16(n))
		for _, r := range list[:n] {
			b = binary.BigEndian.AppendUint32(b, r.sum)
		}
		list = list[n:]
	}
	return b
}

func decodeReceipts(pages stream.Pages) (receipts, error) {
	rs := receipts{byID: map[uint16]uint64{}, pages: map[string][]receipt{}, doubt: firstDoubt}
	for _, name := range slices.Sorted(maps.Keys(pages)) {
		if strings.HasPrefix(name, sparkplug.PagePrefix) {
			continue
		}
		if err := rs.decodePage(pages[name]); err != nil {
			return rs, err
		}
		rs.pages[name] = nil // The seqs begin anew, so the first commit replaces every page.
	}
	rs.safe, rs.written, rs.acked = rs.newest, rs.newest.seq, rs.newest.seq
	if !rs.counting() && slices.ContainsFunc(rs.list, mayFreeID) {
		rs.held, rs.acked = rs.newest.seq, rs.newest.seq-1
	}
	rs.noteStored(rs.list, rs.newest.id)
	return rs, nil
}

func (rs *receipts) decodePage(b []byte) error {
	switch {
	case len(b) > 0 && b[0] != receiptsVersion:
		return fmt.Errorf("the stored MQTT receipts have version %d: they are from a newer Brume; upgrade this one",
			b[0])
	case len(b) < receiptsHeader:
		return errDamagedReceipts
	}
	rs.doubt, rs.newest.id = b[1], binary.BigEndian.Uint16(b[2:])
	for b = b[receiptsHeader:]; len(b) >= runHeader; {
		k, id, n := kind(b[0]), binary.BigEndian.Uint16(b[1:]), int(binary.BigEndian.Uint16(b[3:]))
		if b = b[runHeader:]; k < qos1 || k > released || len(b) < 4*n || len(rs.list)+n > maxReceipts {
			return errDamagedReceipts
		}
		for range n {
			rs.newest.seq++
			rs.list = append(rs.list, receipt{seq: rs.newest.seq, sum: binary.BigEndian.Uint32(b), id: id, kind: k})
			rs.byID[id] = rs.newest.seq
			id, b = id+1, b[4:]
		}
	}
	if len(b) > 0 {
		return errDamagedReceipts
	}
	return nil
}

// receiptSum covers what a broker leaves the same in a resend, which a message's expiry is not. It
// also covers the session, so that receipts mean nothing under another client id.
func receiptSum(session, topic uint64, payloadSum uint32, user []wire.UserProperty) uint32 {
	for _, p := range user {
		payloadSum = crc32.Update(crc32.Update(payloadSum, castagnoli, p.Name), castagnoli, p.Value)
	}
	both := session ^ topic
	return payloadSum ^ uint32(both) ^ uint32(both>>32)
}
