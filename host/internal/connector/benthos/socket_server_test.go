package benthos

import (
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestSocketServerBoundsAMessageWithAnyScanner(t *testing.T) {
	for _, scanner := range []string{
		"", ", scanner.to_the_end = {}", ", scanner.json_documents = {}", ", codec = 'all-bytes'",
	} {
		s := serve(t, "max_size = 100000\nsocket_server = { network = 'tcp', address = '${ADDR}'"+scanner+" }")
		s.dial("tcp", `"`+strings.Repeat("x", 400_000))
		s.awaitLog("a message has more than 100")
		// That has left its room to the others, of which no more than two fit at once.
		large := `"` + strings.Repeat("y", 99_998) + `"`
		for range 3 {
			s.dial("tcp", large).Close()
			must.Equal(t, connectortest.Payloads(s.commit(1))[0] == large, true)
		}
	}
}

func TestSocketServerKeepsNothingOfAClosedConnection(t *testing.T) {
	s := serve(t, "socket_server = { network = 'tcp', address = '${ADDR}', scanner.csv = {} }")
	send := func() {
		s.dial("tcp", "n\n1\n").Close()
		must.Equal(t, connectortest.Payloads(s.commit(1))[0], `{"n":"1"}`)
	}
	send()
	before := runtime.NumGoroutine()
	for range 300 { // more than max_connections
		send()
	}
	s.await("their goroutines to end", func() bool { return runtime.NumGoroutine() < before+50 })
}

func TestSocketServerReadsEachDatagramWhole(t *testing.T) {
	s := serve(t, "socket_server = { network = 'udp', address = '${ADDR}' }")
	s.await("it to listen", func() bool { return s.in.Status().Connected })
	large := strings.Repeat("x", 8000)
	for _, datagram := range []string{"1", "\n", "2\n3\n", large + "\n", "4\n"} {
		s.dial("udp", datagram)
	}
	must.Equal(t, strings.Replace(fmt.Sprint(connectortest.Payloads(s.commit(5))), large, "large", 1),
		"[1 2 3 large 4]")
}

func TestSocketServerReplacesTheSocketOfAKilledRun(t *testing.T) {
	s := &server{fixture: setUp(t, "[input.a]\nsocket_server = { network = 'unix', address = 's' }")}
	s.addr = filepath.Join(s.dir, "s")
	earlier, err := net.ListenUnix("unix", &net.UnixAddr{Name: s.addr})
	s.must(err)
	earlier.SetUnlinkOnClose(false)
	s.in = s.start()
	if _, err := s.in.Read(s.ctx); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("while the socket is in use, got %v", err)
	}
	s.must(earlier.Close())
	go s.dial("unix", "1\n")
	must.Equal(t, connectortest.Payloads(s.commit(1))[0], "1")
}

func TestSocketServerAdmitsOnlyKnownCertificates(t *testing.T) {
	certs, strangers := rig.TempCerts(t), rig.TempCerts(t)
	s := serve(t, `socket_server = { network = "tls", address = "${ADDR}", tls = { self_signed = true, `+
		`client_cas_file = "`+certs.CAFile+`" } }`)
	send := func(as rig.Certs, text string) {
		pair, err := tls.LoadX509KeyPair(as.ClientCertFile, as.ClientKeyFile)
		s.must(err)
		fmt.Fprintln(tls.Client(s.dial("tcp", ""),
			&tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{pair}}), text)
	}
	send(strangers, "1")
	s.awaitLog("closed a connection")
	send(certs, "2")
	must.Equal(t, connectortest.Payloads(s.commit(1))[0], "2")
}
