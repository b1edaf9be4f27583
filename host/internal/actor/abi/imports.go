package abi

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// maxWrites bounds the bytes that one call writes to collections.
const maxWrites = 64 << 20

// levelReason is the log level that states why the guest is about to trap.
const levelReason = 4

// imports serves one guest.
type imports struct {
	log   *guestLog
	zones zoneCache
	// compact and parsed are the scratch memory of Parse and of tables.
	compact, parsed []byte

	// call is nil outside brume_process.
	call        *Call
	collections int
	written     int
	// rows has the version of each table that this call sees.
	rows []Rows
	// violation is the first rule that the guest broke, and storeErr the first failure of the store. They are recorded
	// because a guest may ignore an import's error.
	violation, storeErr error
	reason              string
}

func (m *imports) begin(d *Description, call *Call) {
	m.call, m.collections, m.written, m.reason = call, len(d.Collections), 0, ""
}

// explain adds the reason that the guest gave for failing.
func (m *imports) explain(err error) error {
	if m.reason == "" || strings.Contains(err.Error(), m.reason) {
		return err
	}
	return fmt.Errorf("%s: %w", m.reason, err)
}

func (m *imports) Get(c Collection, entry []byte) (value []byte, ok bool, err error) {
	if table := int64(c.Index) - int64(m.collections); m.call != nil && table >= 0 && table < int64(len(m.rows)) {
		value, ok = m.row(m.rows[table], entry)
		return value, ok, nil
	}
	if err := m.admit(c, len(entry)); err != nil {
		return nil, false, err
	}
	value, ok, err = m.call.Collections.Get(c, entry)
	return value, ok, m.fromStore(err)
}

func (m *imports) Put(c Collection, entry, value []byte) error {
	if err := m.admitWrite(c, entry, len(value)); err != nil {
		return err
	}
	if err := CheckStored(value); err != nil {
		return m.refuse(fmt.Errorf("a collection's value is refused: %w", err))
	}
	return m.fromStore(m.call.Collections.Put(c, entry, value))
}

func (m *imports) Delete(c Collection, entry []byte) error {
	if err := m.admitWrite(c, entry, 0); err != nil {
		return err
	}
	return m.fromStore(m.call.Collections.Delete(c, entry))
}

func (m *imports) Scan(c Collection, from []byte, reverse bool) (entry, value []byte, ok bool, err error) {
	// A scan goes on from the last entry with a zero byte added.
	if err := m.admit(c, len(from)-1); err != nil {
		return nil, nil, false, err
	}
	entry, value, ok, err = m.call.Collections.Scan(c, from, reverse)
	return entry, value, ok, m.fromStore(err)
}

func (m *imports) Log(level uint32, message []byte) {
	if level == levelReason {
		m.reason = oneLine(message)
		return
	}
	m.log.write(level, message)
}

func (m *imports) admit(c Collection, entryLen int) error {
	switch {
	case m.call == nil:
		return m.refuse(errors.New("collections can be used only while a record or timer is handled"))
	case entryLen > MaxEntryKey:
		return m.refuse(fmt.Errorf("the key of a collection's entry passes the limit of %d bytes", MaxEntryKey))
	}
	badKey := checkIndex("key", c.Key, len(m.call.Keys))
	return m.refuse(cmp.Or(badKey, checkIndex("collection", c.Index, m.collections)))
}

func (m *imports) admitWrite(c Collection, entry []byte, valueLen int) error {
	if err := m.admit(c, len(entry)); err != nil {
		return err
	}
	if valueLen > maxWrites-m.written-len(entry)-itemCost {
		return m.refuse(fmt.Errorf("writes to collections pass the limit of %d MiB for one call", maxWrites>>20))
	}
	m.written += itemCost + len(entry) + valueLen
	return nil
}

func (m *imports) refuse(err error) error {
	m.violation = cmp.Or(m.violation, err)
	return err
}

func (m *imports) fromStore(err error) error {
	m.storeErr = cmp.Or(m.storeErr, err)
	return err
}
