package abi

import (
	"bytes"
	"encoding/hex"
	"testing"
)

func TestGoldenHeaderWithTimes(t *testing.T) {
	got, err := encodeBatch(nil, &Description{}, &Call{
		Now: 0x99, Ending: true, InputEnded: true, InputEnd: 0x77, HasResumed: true, Resumed: 0x88, Idle: true,
	})
	if want := golden(t, "header-times.hex"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the batch is\n%swant\n%s%v", hex.Dump(got), hex.Dump(want), err)
	}
}
