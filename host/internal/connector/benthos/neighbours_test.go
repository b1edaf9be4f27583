package benthos

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestNodesOnOneBroker(t *testing.T) {
	const echo, clash = "go round for ever", `p.toml:6: output.o.mqtt.client_id: input in has "gw" too`
	for output, want := range map[string]string{
		`from = "m", mqtt = { urls = "tcp://a", topic = "alarms" }`:                               "",
		`from = "m", mqtt = { urls = "tcp://b", topic = "plant/alarms", client_id = "gw" }`:       "",
		`from = "m", mqtt = { urls = "tcp://a", topic = "alarms", client_id = "gw", user = "u" }`: "",
		`from = "other", mqtt = { urls = "tcp://a", topic = "plant/alarms" }`:                     "",
		`from = "m", mqtt = { urls = "tcp://a", topic = "plant/{machine}/alarms" }`:               echo,
		`from = "m", mqtt = { urls = "tcp://a", topic = "alarms", client_id = "gw" }`:             clash,
	} {
		p, problems := BuiltIn.Parser(nil).Parse("p.toml", fmt.Appendf(nil, `
input.in.mqtt = { urls = ["tcp://a"], topics = ["plant/#"], client_id = "gw" }
input.other.stdin = {}
actor.m = { from = "in", mapping = "root = this" }
output.rest = { from = "other", stdout = {} }
output.o = { %s }`, output))
		if problems != nil {
			t.Fatal(problems)
		}
		var log strings.Builder
		layer := New(p, Options{Connectors: BuiltIn, Log: slog.New(slog.NewTextHandler(&log, nil))})
		_, inInput := layer.Input(p.Inputs[0])
		_, inOutput := layer.Output(p.Outputs[1])
		if said := log.String() + inOutput.Error(); inInput != nil || !strings.Contains(said, want) ||
			want == "" && said != "" {
			t.Errorf("%s: got %v and %q, want %q", output, inInput, said, want)
		}
	}
}
