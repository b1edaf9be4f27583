package console

import (
	"encoding/json"
	"testing"
)

func TestPlainJSONKeepsItsMeaning(t *testing.T) {
	const text = "é\u009b2J\u202e\x7f\U000e0001"
	plain := AppendPlainJSON(nil, []byte(`"`+text+`"`))
	var back string
	if err := json.Unmarshal(plain, &back); err != nil || back != text ||
		string(plain) != `"é\u009b2J\u202e\u007f\udb40\udc01"` {
		t.Errorf("%s reads as %q (%v)", plain, back, err)
	}
}

func TestSize(t *testing.T) {
	for bytes, want := range map[int64]string{
		0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 3 << 30: "3.0 GiB", 1 << 62: "4.0 EiB",
	} {
		if got := Size(bytes); got != want {
			t.Errorf("Size(%d) = %s, want %s", bytes, got, want)
		}
	}
}
