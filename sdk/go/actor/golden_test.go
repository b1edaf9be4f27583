package actor

import (
	"encoding/hex"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"
)

// Users' stores hold these bytes, so they must never change.
func TestStoredBytes(t *testing.T) {
	type key struct {
		name string
		n    int16
		u    uint8
		at   time.Time
		last string
	}
	type value struct {
		on    bool
		n     int
		f     float64
		at    Time
		raw   []byte
		list  []string
		table map[int]Value
	}
	wantKey := key{"a\x00", -2, 3, time.Unix(1, 0).UTC(), "z"}
	wantValue := value{true, -1, 0.5, 7, []byte{9}, []string{"s"}, map[int]Value{4: NullValue()}}

	text, err := os.ReadFile("testdata/stored.hex")
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Fields(string(text))
	ctx := &NewRunner(nil, nil).ctx
	keys := entryCoder[key]{parts: entryParts("m", reflect.TypeFor[key](), 0)}
	var values coder[value]
	values.init("m")

	if got := hex.EncodeToString(keys.encode(ctx, wantKey)); got != lines[0] {
		t.Errorf("the key is stored as %s", got)
	}
	if got := hex.EncodeToString(values.encode(ctx, wantValue)); got != lines[1] {
		t.Errorf("the value is stored as %s", got)
	}
	storedKey, _ := hex.DecodeString(lines[0])
	storedValue, _ := hex.DecodeString(lines[1])
	if k, v := keys.decode(ctx, storedKey), values.decode(ctx, storedValue); k != wantKey ||
		!reflect.DeepEqual(v, wantValue) {
		t.Errorf("they read as %v and %v", k, v)
	}
}

type idle struct{}

func (idle) Setup(*Setup) error             { return nil }
func (idle) Receive(*Context, Record) error { panic("at the cursor") }

func TestTheCursorIsLeftInAMisalignedMessage(t *testing.T) {
	r := NewRunner(func() Actor { return idle{} }, nil)
	if _, err := r.Configure([]byte{byte(KindTable), byte(kindEnd)}); err != nil {
		t.Fatal(err)
	}
	var batch struct {
		wireHeader
		key    wireKey
		record wireRecord
	}
	batch.keys, batch.records = span{32, 1}, span{64, 1}
	message := append([]byte{0}, unsafe.Slice((*byte)(unsafe.Pointer(&batch)), unsafe.Sizeof(batch))...)[1:]
	if _, err := r.Process(message); err == nil || !strings.Contains(err.Error(), "at the cursor") || message[24] != 1 {
		t.Errorf("got the error %v and the cursor %d", err, message[24])
	}
}
