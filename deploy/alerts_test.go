package deploy

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestEveryAlertFiresWhenItShould(t *testing.T) {
	promtool := rig.Need(t, "promtool")
	for _, args := range []string{"check rules --lint-fatal alerts.yml", "test rules alerts_test.yml"} {
		if out, err := exec.Command(promtool, strings.Fields(args)...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
	cases := string(must.Read(t, "alerts_test.yml"))
	for _, alert := range regexp.MustCompile(`- alert: (\w+)`).FindAllSubmatch(must.Read(t, "alerts.yml"), -1) {
		must.Contain(t, cases, "alertname: "+string(alert[1])+"\n        exp_alerts:")
	}
}
