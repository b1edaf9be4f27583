package mqtt

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

const password = `p\a$$"s/#@`

func TestWrongPassword(t *testing.T) {
	eachVersion(t, rig.MosquittoOptions{Users: map[string]string{"gate": password, "plain": "secret"}}, func(s *site) {
		inURL := "urls: ['tcp://plain:%s@" + s.broker.Addr + "']"
		for _, options := range []string{"user: gate, password: guess", fmt.Sprintf(inURL, "guess")} {
			_, outputErr := s.Unopened(Output(), s.yaml("topic: t, "+options)).Open(s.Ctx, outputStore)
			for _, err := range []error{s.start(newStore(), "topics: [t], "+options).Failure(), outputErr} {
				must.Fail(s, err, "refused user", "password")
				if strings.Contains(err.Error(), "guess") {
					s.Errorf("the password is in %q", err)
				}
			}
		}
		s.run(newStore(), "topics: [t], user: gate, password: '"+password+"'")
		s.run(newStore(), "topics: [t], "+fmt.Sprintf(inURL, "secret"))
		if strings.Contains(s.Logs.String(), "secret") {
			s.Errorf("the password is in the log:\n%s", s.Logs)
		}
	})
}

func TestRefusedSubscription(t *testing.T) {
	eachVersion(t, rig.AllowingOnly(t, "open/#"), func(s *site) {
		h := s.start(newStore(), "topics: ['#', open/a]")
		must.Fail(s, h.Failure(), "refused the subscription", `"#"`)
		h.receiver().askAgain()
		must.Fail(s, h.Failure(), "refused the subscription", `"#"`)
		if h.Status().Connected {
			s.Error("it claims to be connected")
		}
		s.publish("open/a", "flows")
		h.expect("open/a", "flows")
	})
}

func TestSecondClientWithTheSameID(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		h := s.run(newStore(), "topics: [t], client_id: twin")
		out := s.output("topic: t, client_id: twin")
		must.Fail(s, h.Failure(), "second client", `"twin"`)

		h.settle()
		<-out.(*output).sender.conn.Done()
		s.Expect(s.drain(out, outgoing("a")))
		s.Logged("second client", "twin")
	})
}

func TestDefaultClientIDNeverChanges(t *testing.T) {
	var c client
	c.identify(stream.Resume{StoreID: "0123456789abcdef"}, "input", connector.Env{Node: "sensors"})
	// Another id would abandon the MQTT session of every deployed pipeline.
	if want := "brumeb630cda410b0dd5057"; c.hello.ClientID != want {
		t.Errorf("got %s, want %s", c.hello.ClientID, want)
	}
}

func TestWillIsPublishedOnlyWhenTheLinkFails(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		seen := s.watch("status", "%p")
		s.run(newStore(), "topics: [t], will: {topic: status, payload: stopped, qos: 1}").Stop()
		must.OK(s, s.output("topic: t, will: {topic: status, payload: closed, qos: 1}").Close(s.Ctx))
		s.run(newStore(), "topics: [t], will: {topic: status, payload: killed, qos: 1}").kill()
		s.Expect(seen(1), "killed")
	})
}

func freeAddr(t *testing.T) (addr, listener string) {
	t.Helper()
	addr, err := rig.FreeAddr()
	must.OK(t, err)
	_, port, _ := net.SplitHostPort(addr)
	return addr, "listener " + port + " 127.0.0.1"
}

// roundTrip sends records, the last of the given size, out and in again.
func (s *site) roundTrip(size int, options string) {
	s.Helper()
	want := append(numbers(50), strings.Repeat("x", size))
	h, out := s.run(newStore(), "topics: [t], "+options), s.output("topic: t, "+options)
	s.Expect(s.drain(out, outgoing(want...)))
	s.Expect(payloads(h.Take(len(want))), want...)
	h.Stop()
}

func TestTLSWithClientCertificates(t *testing.T) {
	certs := rig.TempCerts(t)
	addr, listener := freeAddr(t)
	options := config(listener, "cafile "+certs.CAFile, "certfile "+certs.ServerCertFile,
		"keyfile "+certs.ServerKeyFile, "require_certificate true")
	eachVersion(t, options, func(s *site) {
		s.Env.Dir = filepath.Dir(certs.CAFile)
		const trust, identity = "root_cas_file: ca.pem", "client_certs: [{cert_file: client.pem, key_file: client.key}]"
		s.roundTrip(200_000, fmt.Sprintf("urls: ['ssl://%s'], tls: {%s, %s}", addr, trust, identity))
		s.roundTrip(200_000, fmt.Sprintf("urls: ['tcp://%s'], tls: {%s, %s}", addr, trust, identity))
		must.Fail(s, s.start(newStore(), "topics: [t], urls: ['tcp://"+addr+"'], tls: {enabled: true}").Failure(),
			"certificate")
		for _, settings := range []string{trust, identity, trust + ", " + identity + ", server_name: other"} {
			must.Fail(s, s.start(newStore(), fmt.Sprintf("topics: [t], urls: ['ssl://%s'], tls: {%s}", addr, settings)).
				Failure(), "certificate")
		}
	})
}

func TestWebSocket(t *testing.T) {
	certs := rig.TempCerts(t)
	plain, plainListener := freeAddr(t)
	secure, secureListener := freeAddr(t)
	const websockets = "protocol websockets\nsocket_domain ipv4"
	options := config(plainListener, websockets, secureListener, websockets, "certfile "+certs.ServerCertFile,
		"keyfile "+certs.ServerKeyFile)
	eachVersion(t, options, func(s *site) {
		// Several frames, but few: Mosquitto 2.0 sends a long message slowly here.
		s.roundTrip(10_000, "urls: ['ws://"+plain+"/mqtt']")
		s.roundTrip(10_000, "urls: ['wss://"+secure+"/mqtt'], tls: {root_cas_file: '"+certs.CAFile+"'}")
	})
}

func TestSeveralURLs(t *testing.T) {
	s := newSite(t, "5", config())
	s.link.Refuse()
	s.roundTrip(200_000, fmt.Sprintf("urls: ['tcp://%s, %s']", s.link.Addr, s.broker.URL()))

	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	address := web.Listener.Addr().String()
	err := s.start(newStore(), fmt.Sprintf("topics: [t], urls: ['tcp://%s', 'ws://%s/?token=secret']",
		s.link.Addr, address)).Failure()
	must.Fail(s, err, s.link.Addr, "without answering", address, "HTTP 404")
	if strings.Contains(err.Error(), "secret") {
		t.Errorf("the token is in %q", err)
	}
}

func TestConnectTimeout(t *testing.T) {
	s := newSite(t, "5", config())
	s.link.Stall()
	for _, scheme := range []string{"tcp", "ssl", "ws"} {
		options := fmt.Sprintf("topics: [t], connect_timeout: 20ms, urls: ['%s://%s']", scheme, s.link.Addr)
		must.Fail(s, s.start(newStore(), options).Failure(), "connect_timeout")
	}
}
