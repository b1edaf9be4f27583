package rig

import (
	_ "embed"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

//go:embed sparkplug.js
var sparkplugScript string

// SparkplugVariable names a folder node_modules that has the npm package sparkplug-client.
const SparkplugVariable = "BRUME_TEST_SPARKPLUG"

// An EdgeNode is a Sparkplug B node of the group plant. Killing it makes the broker publish its death.
type EdgeNode struct {
	*Process
	t     testing.TB
	input *json.Encoder
	done  int
}

// StartEdgeNode starts a node that ends with the test. It runs births, as Do would, when it connects and whenever it
// is asked for a rebirth.
func StartEdgeNode(t testing.TB, brokerURL, name, births string) *EdgeNode {
	t.Helper()
	modules := os.Getenv(SparkplugVariable)
	if modules == "" {
		Missing(t, SparkplugVariable+" does not name a folder with sparkplug-client")
	}
	cmd := exec.Command(Need(t, "node"), "-e", sparkplugScript, brokerURL, name, births)
	cmd.Env = append(os.Environ(), "NODE_PATH="+modules)
	n := &EdgeNode{t: t, input: json.NewEncoder(must.Get(cmd.StdinPipe())(t))}
	n.Process = must.Get(Start(cmd))(t)
	t.Cleanup(n.Kill)
	n.await()
	return n
}

// Do runs JavaScript, which can use the package's client, and payload(...metrics).
func (n *EdgeNode) Do(code string) {
	n.t.Helper()
	must.OK(n.t, n.input.Encode(code))
	n.await()
}

func (n *EdgeNode) await() {
	n.t.Helper()
	if n.done++; !Until(func() bool { return strings.Count(n.Stdout.String(), "\n") >= n.done }) {
		n.t.Fatalf("the edge node does not answer: %s", n.Stderr.String())
	}
}

// Rebirths counts the requests that it has had.
func (n *EdgeNode) Rebirths() int { return strings.Count(n.Stderr.String(), "rebirth\n") }
