package manifest

import "testing"

func TestABacklogPassesToAnyComponentOfItsForm(t *testing.T) {
	for _, c := range []struct {
		from, to string
		refused  bool
	}{{"file", "kafka", false}, {"channel", "channel", false}, {"channel", "mqtt", true}, {"file", "channel", true}} {
		_, change := Node{Kind: Output, Uses: c.from}.conflict(Node{Kind: Output, Uses: c.to}, nil)
		if (change != "") != c.refused {
			t.Errorf("from %s to %s: the conflict is %q", c.from, c.to, change)
		}
	}
}
