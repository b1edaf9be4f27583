package command

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/must"
)

const local = "it uses no network"

func TestSubprocessInputConforms(t *testing.T) {
	connectortest.TestInput(t, Input(), func(s *connectortest.Source) {
		must.OK(s, syscall.Mkfifo(s.Env.Path("fifo"), 0o600))
		// Open for both reading and writing, it neither waits for a program nor ends with one.
		fifo := must.Get(os.OpenFile(s.Env.Path("fifo"), os.O_RDWR, 0))(s)
		context.AfterFunc(s.Ctx, func() { fifo.Close() })
		s.Options, s.NoLink = "{name: cat, args: [fifo]}", local
		s.Send = func(payloads []string) error {
			_, err := fifo.WriteString(strings.Join(payloads, "\n") + "\n")
			return err
		}
	})
}

func TestSubprocessOutputConforms(t *testing.T) {
	connectortest.TestOutput(t, Output(), func(s *connectortest.Sink) {
		s.Options, s.NoLink = "{name: sh, args: [-c, 'cat >>got']}", local
		s.Env.Fields, s.Unfit = []string{"n"}, "not JSON"
		s.Received = func() []string { return strings.Fields(string(must.Read(s, s.Env.Path("got")))) }
	})
}
