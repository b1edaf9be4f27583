package benthos

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// These tests hold what the adapter assumes of Benthos beyond its public API. Run them after any upgrade of it.

func TestBenthosStillHasTheControls(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.OK(t, err)
	defer listener.Close()
	socket := func(address string) string { return `socket = { network = "tcp", address = "` + address + `" }` }

	f := setUp(t, "[input.a]\n"+socket(listener.Addr().String()))
	in := f.start()
	f.await("the input to say that it is connected", func() bool { return in.Status().Connected })

	f = setUp(t, "[output.a]\ndelivery = 'best_effort'\n"+socket(freeAddr(t)))
	owned := f.open().(*stockOutput).output
	f.awaitLog("connection refused")
	must.Equal(t, controlsOf(owned).connected(), false)
	// With a record on its way, its own Close waits for ever. If that changes, closeNow can go.
	briefly := func() context.Context {
		ctx, cancel := context.WithTimeout(f.ctx, 300*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	must.Equal(t, owned.Write(briefly(), service.NewMessage(nil)), context.DeadlineExceeded)
	must.Equal(t, owned.Close(briefly()), context.DeadlineExceeded)
	controlsOf(owned).closeNow()
	f.must(owned.Close(f.ctx))
}

func TestBenthosStillLogsTheErrorsThatStopAPipeline(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must.OK(t, err)
	defer taken.Close()

	server := setUp(t, "[output.a]\ndelivery = 'best_effort'\nhttp_server.address = '"+taken.Addr().String()+"'")
	_, err = server.open().Write(server.ctx, outgoings("1"))
	must.Equal(t, stream.IsFatal(err), true)
	server.awaitLog(loggedFailures[0])

	csv := setUp(t, "[input.a]\ncsv.paths = 'absent.csv'")
	_, err = csv.start().Read(csv.ctx)
	must.Equal(t, stream.IsFatal(err), true)
	csv.awaitLog(loggedFailures[1])
}

func TestBenthosStillWrapsAConstructorsErrorAsExpected(t *testing.T) {
	n := setUp(t, "[input.a]\nstdin = {}").newNode("a")
	config := map[string]any{"jq": map[string]any{"query": "("}}
	_, err := build(n, service.NewProcessorField, (*service.ParsedConfig).FieldProcessor, config)
	if err == nil || !strings.HasPrefix(err.Error(), "error parsing jq query") {
		t.Errorf("expected the processor's own words alone, got %v", err)
	}
}
