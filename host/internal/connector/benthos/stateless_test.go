package benthos

import "testing"

func TestMappingsThatDependOnOrderAreFound(t *testing.T) {
	for mapping, want := range map[string]bool{
		`root.n = this.count + this.account(1)`: false,
		`root = this.from.uppercase()`:          false,
		`root.n = counter(min: 5)`:              true,
		`root.n = count ("rows")`:               true,
		`root = random_int(seed: 1)`:            true,
		`root.at = timestamp_unix_nano()`:       true,
		`import "maps.blobl"`:                   true,
		`from "other.blobl"`:                    true,
	} {
		if got := ordered().MatchString(mapping); got != want {
			t.Errorf("%s: got %t", mapping, got)
		}
	}
}
