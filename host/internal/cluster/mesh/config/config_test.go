package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/must"
)

const peers = "[peers]\ngw1 = \"10.0.0.1:7400\"\ngw2 = \"gw2.plant:7400\"\n"

func load(t *testing.T, text string) (*Member, error) {
	t.Chdir(t.TempDir())
	must.OK(t, os.WriteFile("node.toml", []byte(text), 0o600))
	return Load("node.toml", func(name string) (string, bool) {
		return map[string]string{"NODE": "gw1"}[name], name == "NODE"
	})
}

func TestOneFileServesEveryNode(t *testing.T) {
	got, err := load(t, "name = \"${NODE}\"\n"+peers)
	certs, _ := filepath.Abs("certs")
	want := &Member{
		File: "node.toml", Name: "gw1", Listen: ":7400", Address: "10.0.0.1:7400", Certs: certs,
		Peers: map[string]string{"gw2": "gw2.plant:7400"}, Nearest: 2, AckReplicas: 1, FailureTimeout: time.Second,
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestEveryOption(t *testing.T) {
	got, err := load(t, `name = "gw3"
listen = "[::1]:7401"
certs = "/etc/brume"
state = "data"
pipelines = ["press.toml", "/srv/oven.toml"]
nearest = "${N:-3}"
ack_replicas = 0
failure_timeout = "2s"
api = { listen = ":8080", tls_cert = "/a.crt", tls_key = "/a.key", allow_plain_http = true }
`+peers)
	dir, _ := filepath.Abs(".")
	want := &Member{
		File: "node.toml", Name: "gw3", Listen: "[::1]:7401", Address: "[::1]:7401",
		Certs: "/etc/brume", State: dir + "/data",
		Peers:     map[string]string{"gw1": "10.0.0.1:7400", "gw2": "gw2.plant:7400"},
		Pipelines: []string{dir + "/press.toml", "/srv/oven.toml"},
		Nearest:   3, FailureTimeout: 2 * time.Second, API: API{":8080", "/a.crt", "/a.key", true},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestProblemsSayWhereAndWhat(t *testing.T) {
	const name = "name = \"gw1\"\n"
	for text, want := range map[string]string{
		peers:                         "node.toml: name is missing",
		name:                          "node.toml: peers is missing",
		"name = \"${WHO}\"\n" + peers: "node.toml:1: name: the variable WHO is not set",
		"name = \"gw9\"\n" + peers:    "node.toml:2: peers: gw9, which is this node, is not listed",
		name + "ack_replica = 1\n" +
			peers: `node.toml:2: ack_replica: unknown key; did you mean "ack_replicas"?`,
		name + "ack_replicas = 2\n" + peers:         "node.toml:2: ack_replicas: 2 is more than the other nodes",
		name + "listen = \"7400\"\n" + peers:        `node.toml:2: listen: "7400" is not an address`,
		name + "failure_timeout = 1\n" + peers:      "node.toml:2: failure_timeout: expected a duration",
		name + "pipelines = ['a', './a']\n" + peers: `node.toml:2: pipelines: "./a" is listed twice`,
		name + "[peers]\ngw1 = \"h:1\"":             "node.toml:2: peers: there is no other node",
		name + peers + `gw3 = "10.0.0.3"`:           `node.toml:5: peers.gw3: "10.0.0.3" is not a host and port`,
		name + peers + `gw3 = "0.0.0.0:7400"`:       `node.toml:5: peers.gw3: "0.0.0.0:7400" names no machine`,
		name + peers + `gw3 = "10.0.0.1:7400"`:      "node.toml:5: peers.gw3: gw1 has this address too",
		name + peers + `pipelines = ["a.toml"]`: "node.toml:5: peers.pipelines: this is an option of the node; " +
			"move it above [peers]",
		name + peers + `listen = "10.0.0.1:7401"`: "node.toml:5: peers.listen: this is an option of the node; " +
			"move it above [peers]",
		name + peers + "[api]\nlisten = \":8080\"":    "node.toml:6: api.listen: other machines can reach :8080",
		name + "api.tls_key = 'k'\napi.listen = ':1'": "api: tls_cert and tls_key go together",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v\nwant %s", text, err, want)
		}
	}
}
