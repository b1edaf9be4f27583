package benthos

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// A server is an input that listens on loopback.
type server struct {
	*fixture
	in   stream.Input
	addr string
}

func serve(t *testing.T, text string) *server {
	s := &server{addr: freeAddr(t)}
	s.fixture = setUp(t, "[input.a]\n"+text, "ADDR="+s.addr, "TOKEN=sesame")
	s.in = s.start()
	return s
}

// dial connects once the input listens, and sends text.
func (s *server) dial(network, text string) (conn net.Conn) {
	s.t.Helper()
	s.await("the input to listen", func() bool {
		conn, _ = net.Dial(network, s.addr)
		return conn != nil
	})
	s.t.Cleanup(func() { conn.Close() })
	s.must(conn.SetDeadline(time.Now().Add(patience)))
	_, _ = io.WriteString(conn, text) // A refusal may come first.
	return conn
}

// request is a whole POST.
func request(path, body string, headers ...string) string {
	return head(path, append(headers, fmt.Sprint("Content-Length: ", len(body)))...) + body
}

func head(path string, headers ...string) string {
	return "POST " + path + " HTTP/1.1\r\nHost: here\r\n" + strings.Join(headers, "\r\n") + "\r\n\r\n"
}

func (s *server) status(conn net.Conn) int {
	s.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	s.must(err)
	defer response.Body.Close()
	return response.StatusCode
}

// commit reads and acknowledges n messages.
func (s *server) commit(n int) (messages []record.Message) {
	s.t.Helper()
	for len(messages) < n {
		d, err := s.in.Read(s.ctx)
		s.must(err)
		messages = append(messages, d.Messages...)
		d.Ack()
	}
	return messages
}

func TestHTTPServerRefusesALargeBodyBeforeItsEnd(t *testing.T) {
	const chunked, multipart = "Transfer-Encoding: chunked", "Content-Type: multipart/mixed; boundary=b"
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, strings.Repeat("x", 100_001))
	packer.Close()
	chunk := func(text string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(text), text) }

	s := serve(t, "max_size = 100000\nhttp_server = { address = '${ADDR}', timeout = '1m' }")
	for name, text := range map[string]string{
		"declared":  head("/post", "Content-Length: 1000000000"),
		"just over": head("/post", "Content-Length: 100001"),
		"chunked":   head("/post", chunked) + chunk(strings.Repeat("x", 100_001)),
		"multipart": head("/post", chunked,
			multipart) + chunk(strings.Repeat("--b\r\n\r\n"+strings.Repeat("x", 30_000)+"\r\n", 4)),
		"many parts": request("/post", strings.Repeat("--b\r\n\r\n\r\n", stream.MaxMessages+1)+"--b--", multipart),
		"compressed": request("/post", packed.String(), "Content-Encoding: gzip"),
	} {
		if got := s.status(s.dial("tcp", text)); got != http.StatusRequestEntityTooLarge {
			t.Errorf("%s: got %d", name, got)
		}
	}
	must.Equal(t, s.status(s.dial("tcp", request("/post", "--b\r\n\r\ncut short", multipart))), http.StatusBadRequest)

	// Nothing of those is kept, not even room.
	full := strings.Repeat("x", 100_000)
	conns := []net.Conn{
		s.dial("tcp", request("/post", full)), s.dial("tcp", head("/post", chunked)+chunk(full)+chunk("")),
	}
	must.Equal(t, fmt.Sprint(connectortest.Payloads(s.commit(2))) == fmt.Sprint([]string{full, full}), true)
	conns = append(conns, s.dial("tcp", request("/post", "--b\r\n\r\none\r\n--b\r\n\r\ntwo\r\n--b--", multipart)))
	must.Equal(t, fmt.Sprint(connectortest.Payloads(s.commit(2))), "[one two]")
	for _, conn := range conns {
		must.Equal(t, s.status(conn), http.StatusOK)
	}
}

func TestHTTPServerHoldsFewLargeBodiesAtOnce(t *testing.T) {
	s := serve(t, "max_size = 100000\nhttp_server = { address = '${ADDR}', timeout = '200ms' }")
	large := request("/post", strings.Repeat("x", 90_000))
	// The pipeline reads nothing, so two stay in memory after their senders have been told to try again.
	for _, want := range []int{http.StatusRequestTimeout, http.StatusRequestTimeout, http.StatusServiceUnavailable} {
		must.Equal(t, s.status(s.dial("tcp", large)), want)
	}
	s.dial("tcp", request("/post", "small"))
	must.Equal(t, connectortest.Payloads(s.commit(3))[2], "small")
	s.dial("tcp", large)
	must.Equal(t, len(s.commit(1)[0].Payload), 90_000)
}

func TestHTTPServerBoundsItsConnections(t *testing.T) {
	s := serve(t, "http_server = { address = '${ADDR}', timeout = '1m', max_connections = 1 }")
	first := s.dial("tcp", head("/post", "Content-Length: 1"))
	second := s.dial("tcp", request("/post", "2"))
	s.awaitLog("raise max_connections")
	fmt.Fprint(first, "1")
	// The first sender keeps its connection, but the input does not.
	must.Equal(t, fmt.Sprint(connectortest.Payloads(s.commit(2))), "[1 2]")
	must.Equal(t, s.status(first)+s.status(second), 2*http.StatusOK)
}

func TestHTTPServerClosesAWebsocketAtALargeMessage(t *testing.T) {
	s := serve(t, "max_size = 100000\nhttp_server = { address = '${ADDR}', ws_welcome_message = 'hello' }")
	s.dial("tcp", "")
	conn, response, err := websocket.DefaultDialer.Dial("ws://"+s.addr+"/post/ws?line=7", nil)
	s.must(err)
	defer response.Body.Close()
	defer conn.Close()
	s.must(conn.SetReadDeadline(time.Now().Add(patience)))
	_, welcome, err := conn.ReadMessage()
	s.must(err)
	must.Equal(t, string(welcome), "hello")
	for _, size := range []int{1, 100_000, 100_000, 100_000} {
		s.must(conn.WriteMessage(websocket.TextMessage, make([]byte, size)))
		m := s.commit(1)[0]
		line, _ := m.Meta.Get("line")
		must.Equal(t, fmt.Sprint(len(m.Payload), " ", string(line)), fmt.Sprint(size, " 7"))
	}
	s.must(conn.WriteMessage(websocket.TextMessage, make([]byte, 100_001)))
	if _, _, err := conn.ReadMessage(); !websocket.IsCloseError(err, websocket.CloseMessageTooBig) {
		t.Errorf("got %v", err)
	}
}

func TestHTTPServerAsksForItsToken(t *testing.T) {
	s := serve(t, "http_server = { address = '${ADDR}', path = '/{line}', token = '${TOKEN}', timeout = '1m' }")
	for _, text := range []string{
		request("/7", "1"), request("/7", "1", "Authorization: Bearer sesam"),
		request("/7", "1", "Authorization: Basic sesame"),
		"GET /post/ws HTTP/1.1\r\nHost: here\r\n\r\n",
	} {
		must.Equal(t, s.status(s.dial("tcp", text)), http.StatusUnauthorized)
	}
	conn := s.dial("tcp", request("/7?http_server_verb=PUT", "2", "Authorization: Bearer sesame", "Cookie: shift=late"))
	m := s.commit(1)[0]
	must.Equal(t, s.status(conn), http.StatusOK)
	got := string(m.Payload)
	for _, h := range m.Meta {
		got += fmt.Sprintf(" %s=%s", h.Name, h.Value)
	}
	must.Equal(t, got,
		"2 Content-Length=1 Cookie=shift=late http_server_remote_ip=127.0.0.1 http_server_request_path=/7 "+
			"http_server_user_agent= http_server_verb=POST line=7 shift=late")
	must.Equal(t, strings.Contains(s.log.String(), "sesam"), false)
}

func TestHTTPServerTakesNothingFromAnotherSitesPage(t *testing.T) {
	s := serve(t, "http_server = { address = '${ADDR}', timeout = '1m', cors = { enabled = true, "+
		"allowed_origins = 'https://ours.example' } }")
	from := func(origin string) net.Conn {
		return s.dial("tcp", request("/post", origin, "Sec-Fetch-Site: cross-site", "Origin: "+origin))
	}
	must.Equal(t, s.status(from("https://theirs.example")), http.StatusForbidden)
	conn := from("https://ours.example")
	must.Equal(t, connectortest.Payloads(s.commit(1))[0], "https://ours.example")
	must.Equal(t, s.status(conn), http.StatusOK)
}

func TestANestedHTTPServerAnswersOnlyAfterTheCommit(t *testing.T) {
	s := serve(t, "broker.inputs = [{ http_server = { address = '${ADDR}', timeout = '1m' } }, { stdin = {} }]")
	stored := s.dial("tcp", request("/post", "1"))
	s.commit(1)
	must.Equal(t, s.status(stored), http.StatusOK)
	lost := s.dial("tcp", request("/post", "2"))
	_, err := s.in.Read(s.ctx)
	s.must(err)
	s.must(s.in.Close(s.ctx))
	must.Equal(t, s.status(lost), http.StatusServiceUnavailable)
}

// Only the check runs here, so nothing listens on these addresses.
func TestAnAddressOffLoopbackMustSayWhoMayUseIt(t *testing.T) {
	advice := regexp.MustCompile(`add (\w+ = \S+)`)
	for _, table := range []string{
		"[input.a.http_server]",
		"[input.a.socket_server]\nnetwork = 'udp'",
		"[input.a.socket_server]\nnetwork = 'tls'\ntls = { self_signed = true, client_auth = 'require_valid' }",
		"[[input.a.broker.inputs]]\n[input.a.broker.inputs.http_server]\ntoken = '${UNSET:-}'",
		"[output.a]\ndelivery = 'best_effort'\n[output.a.http_server]",
	} {
		for _, address := range []string{"localhost:4195", "127.0.0.2:4195", "[::1]:4195"} {
			f := setUp(t, table+"\naddress = '"+address+"'")
			f.must(f.problems().Err())
		}
		for _, address := range []string{
			":4195", "0.0.0.0:4195", "[::]:4195", "192.0.2.1:4195", "gateway.example:4195",
		} {
			text := table + "\naddress = '" + address + "'\n"
			problems := setUp(t, text).problems()
			if len(problems) != 1 || !strings.HasPrefix(problems[0].Message, "other machines can reach "+address) ||
				!advice.MatchString(problems[0].Message) {
				t.Errorf("%sgot %v", text, problems)
				continue
			}
			for _, option := range advice.FindAllStringSubmatch(problems[0].Message, -1) {
				f := setUp(t, strings.Replace(text, "token = '${UNSET:-}'", "", 1)+option[1], "INGEST_TOKEN=sesame")
				f.must(f.problems().Err())
			}
		}
	}
}
