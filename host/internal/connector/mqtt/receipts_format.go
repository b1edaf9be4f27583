package mqtt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
)

// Receipts are stored, big-endian, as
//
//	version u8 = 1, doubt u8, the newest message's packet id u16
//	to the end, for each run of consecutive packet ids: kind u8, first id u16, count u16, then a checksum u32 for each
//
// If there is doubt and any is not unreleased, the last of them all is not acknowledged.
const (
	receiptsVersion = 1
	receiptsHeader  = 4
	runHeader       = 5
)

var errDamagedReceipts = errors.New("the stored MQTT receipts are damaged; restore the state from a savepoint")

func encodeReceipts(list []receipt, newestID uint16, doubt uint8) []byte {
	b := make([]byte, 0, receiptsHeader+runHeader+4*len(list))
	b = binary.BigEndian.AppendUint16(append(b, receiptsVersion, doubt), newestID)
	for len(list) > 0 {
		first, n := list[0], 1
		for n < len(list) && list[n].kind == first.kind && list[n].id == first.id+uint16(n) {
			n++
		}
		b = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(append(b, byte(first.kind)), first.id),
			uint16(n))
		for _, r := range list[:n] {
			b = binary.BigEndian.AppendUint32(b, r.sum)
		}
		list = list[n:]
	}
	return b
}

func decodeReceipts(b []byte) (receipts, error) {
	rs := receipts{byID: map[uint16]uint64{}, doubt: firstDoubt}
	switch {
	case len(b) == 0:
		return rs, nil
	case b[0] != receiptsVersion:
		return rs, fmt.Errorf("the stored MQTT receipts have version %d: they are from a newer Brume; upgrade this one",
			b[0])
	case len(b) < receiptsHeader:
		return rs, errDamagedReceipts
	}
	rs.doubt, rs.newest.id = b[1], binary.BigEndian.Uint16(b[2:])
	for b = b[receiptsHeader:]; len(b) >= runHeader; {
		k, id, n := kind(b[0]), binary.BigEndian.Uint16(b[1:]), int(binary.BigEndian.Uint16(b[3:]))
		if b = b[runHeader:]; k < qos1 || k > released || len(b) < 4*n || len(rs.list)+n > maxReceipts {
			return rs, errDamagedReceipts
		}
		for range n {
			rs.newest.seq++
			rs.list = append(rs.list, receipt{seq: rs.newest.seq, sum: binary.BigEndian.Uint32(b), id: id, kind: k})
			rs.byID[id] = rs.newest.seq
			id, b = id+1, b[4:]
		}
	}
	if len(b) > 0 {
		return rs, errDamagedReceipts
	}
	rs.safe, rs.written, rs.acked = rs.newest, rs.newest.seq, rs.newest.seq
	if !rs.counting() && slices.ContainsFunc(rs.list, mayFreeID) {
		rs.held, rs.acked = rs.newest.seq, rs.newest.seq-1
	}
	rs.noteStored(rs.list, rs.newest.id)
	return rs, nil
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
