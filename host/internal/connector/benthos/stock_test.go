package benthos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// drain reads a finite input to its end.
func (f *fixture) drain(in stream.Input) (payloads []string) {
	f.t.Helper()
	for {
		d, err := in.Read(f.ctx)
		if errors.Is(err, io.EOF) {
			return payloads
		}
		f.must(err)
		for _, m := range d.Messages {
			payloads = append(payloads, string(m.Payload))
		}
		if d.Ack != nil {
			d.Ack()
		}
	}
}

func freeAddr(t *testing.T) string {
	t.Helper()
	addr, err := rig.FreeAddr()
	must.OK(t, err)
	return addr
}

func TestGenerateIsFiniteAndGathered(t *testing.T) {
	f := setUp(t, `[input.a]
generate = { count = "${N}", interval = "", mapping = 'root.n = counter()' }`, "N=5000")
	in := f.start()
	must.Equal(t, in.Traits(), stream.Traits{Finite: true})
	f.await("a full delivery", in.(*stockInput).full)
	d, err := in.Read(f.ctx)
	f.must(err)
	must.Equal(t, len(d.Messages), stream.MaxMessages)
	d.Ack()
	rest := f.drain(in)
	must.Equal(t, len(rest), 5000-stream.MaxMessages)
	for i, payload := range rest {
		must.Equal(t, payload, fmt.Sprintf(`{"n":%d}`, stream.MaxMessages+i+1))
	}
}

func TestFinite(t *testing.T) {
	for component, want := range map[string]bool{
		`generate = { mapping = "root = 1" }`: false,
		`csv = { paths = "a.csv" }`:           true,
		`broker.inputs = [{ csv.paths = "a" }, { generate = { mapping = "root = 1", count = 1 } }]`: true,
		`broker.inputs = [{ csv.paths = "a" }, { http_server.address = "127.0.0.1:0" }]`:            false,
	} {
		f := setUp(t, "[input.a]\n"+component)
		in, problems := f.Input(f.pipeline.Inputs[0])
		f.must(problems.Err())
		if in.Traits().Finite != want {
			t.Errorf("%s: Finite is not %v", component, want)
		}
	}
}

func TestRelativePathsStartAtThePipeline(t *testing.T) {
	f := setUp(t, "[input.a]\ncsv.paths = ['in/*.csv']")
	f.must(os.Mkdir(filepath.Join(f.dir, "in"), 0o700))
	f.must(os.WriteFile(filepath.Join(f.dir, "in", "x.csv"), []byte("a,b\n1,2\n"), 0o600))
	must.Equal(t, strings.Join(f.drain(f.start()), " "), `{"a":"1","b":"2"}`)
}

func TestMissingStockFileIsFatal(t *testing.T) {
	f := setUp(t, "[input.a]\ncsv.paths = 'absent.csv'")
	if _, err := f.start().Read(f.ctx); !stream.IsFatal(err) || !strings.Contains(err.Error(), "absent.csv") {
		t.Errorf("got %v", err)
	}
}

// post sends a request once the server listens, and gives its status.
func post(ctx context.Context, url, body string) <-chan int {
	status := make(chan int, 1)
	go func() {
		for ctx.Err() == nil {
			if response, err := http.Post(url, "text/plain", strings.NewReader(body)); err == nil {
				response.Body.Close()
				status <- response.StatusCode
				return
			}
			time.Sleep(time.Millisecond)
		}
		close(status)
	}()
	return status
}

func TestHTTPServerAnswersAfterTheCommit(t *testing.T) {
	addr := freeAddr(t)
	f := setUp(t, "[input.a]\n"+`http_server = { address = "${ADDR}", timeout = "1d" }`, "ADDR="+addr)
	in := f.start()
	must.Equal(t, in.Status().Connected, true)

	first := post(f.ctx, "http://"+addr+"/post?line=7", "one")
	one, err := in.Read(f.ctx)
	f.must(err)
	second := post(f.ctx, "http://"+addr+"/post", "")
	two, err := in.Read(f.ctx)
	f.must(err)
	must.Equal(t, len(first), 0)
	one.Ack()
	must.Equal(t, <-first, http.StatusOK)

	line, _ := one.Messages[0].Meta.Get("line")
	must.Equal(t, string(line), "7")
	for _, h := range one.Messages[0].Meta {
		must.Equal(t, h.Local, true)
	}
	must.Equal(t, two.Messages[0].Payload != nil, true) // empty, not a tombstone

	third := post(f.ctx, "http://"+addr+"/post", "never read")
	f.await("the third request", func() bool { return in.Status().Behind != nil })
	f.must(in.Close(f.ctx))
	must.Equal(t, <-second, http.StatusServiceUnavailable)
	must.Equal(t, <-third, http.StatusServiceUnavailable)
	two.Ack() // too late, and harmless
}

func TestHTTPServerThatCannotListenIsFatal(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must.OK(t, err)
	defer taken.Close()
	f := setUp(t, "[input.a]\nhttp_server.address = '${ADDR}'", "ADDR="+taken.Addr().String())
	if _, err = f.start().Read(f.ctx); !stream.IsFatal(err) || !strings.Contains(err.Error(), taken.Addr().String()) {
		t.Errorf("got %v", err)
	}

	f = setUp(t, "[output.a]\ndelivery = 'best_effort'\nhttp_server.address = '${ADDR}'", "ADDR="+taken.Addr().String())
	if _, err = f.open().Write(f.ctx, outgoings("1")); !stream.IsFatal(err) {
		t.Errorf("got %v", err)
	}
}

func TestCancellationWhileReconnecting(t *testing.T) {
	socket := `socket = { network = "tcp", address = "` + freeAddr(t) + `" }`
	t.Run("input", func(t *testing.T) {
		f := setUp(t, "[input.a]\n"+socket)
		in := f.start()
		f.awaitLog("connection refused")
		must.Equal(t, in.Status().Connected, false)
		ctx, cancel := context.WithCancel(f.ctx)
		cancel()
		_, err := in.Read(ctx)
		must.Equal(t, err, context.Canceled)
	})
	t.Run("output", func(t *testing.T) {
		f := setUp(t, "[output.a]\ndelivery = 'best_effort'\n"+socket)
		out := f.open()
		f.awaitLog("connection refused")
		ctx, cancel := context.WithCancel(f.ctx)
		go cancel()
		progress, err := out.Write(ctx, outgoings("1"))
		must.Equal(t, errors.Is(err, context.Canceled), true)
		must.Equal(t, progress.Through, 0)
		_, err = out.Open(f.ctx, firstRun)
		f.must(err) // The clean-up closes it while it reconnects.
	})
}

func TestPasswordArrivesByteForByte(t *testing.T) {
	passwords := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		passwords <- password
	}))
	defer server.Close()
	for _, password := range []string{
		`a\b$$c"d'e`, "${HOME} ${{x}} ${! 1 } #: \n\t", "pässwörd🔑", "\xff\xfe", "null", "007",
	} {
		f := setUp(t, `[output.a]
http_client = { url = "${URL}", basic_auth = { enabled = "true", username = "u", password = "${P}" } }`,
			"URL="+server.URL, "P="+password)
		_, err := f.open().Write(f.ctx, outgoings("{}"))
		f.must(err)
		must.Equal(t, <-passwords, password)
	}
}

func TestHTTPClientKeepsOrderAndIDs(t *testing.T) {
	var got rig.Capture
	var failed atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if string(body) == `{"n":2}` && !failed.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(&got, r.URL.Path, r.Header.Get(stream.IDName), r.Header.Get("Content-Type"), string(body))
	}))
	defer server.Close()
	f := setUp(t, `[output.up]
fields = "n"
http_client = { url = "${URL}/${! @brume_key }?token=${T}", retries = 0 }`,
		"URL="+strings.Replace(server.URL, "//", "//me:hunter2@", 1), "T=sesame")
	out, records := f.open(), outgoings(`{"n":1,"x":0}`, `{"n":2}`, `{"n":3}`, `not JSON`)

	progress, err := out.Write(f.ctx, records)
	must.Equal(t, progress.Through, 1)
	f.awaitLog("503")
	for _, text := range []string{err.Error(), f.log.String()} {
		if !strings.Contains(text, "503") || strings.Contains(text, "hunter2") || strings.Contains(text, "sesame") {
			t.Errorf("expected the status and no secret in %s", text)
		}
	}
	_, err = out.Open(f.ctx, firstRun)
	f.must(err)
	progress, err = out.Write(f.ctx, records[1:])
	must.Equal(t, progress.Through, 3)
	if refusal, ok := errors.AsType[*stream.Refusal](err); !ok || refusal.Seq != 4 {
		t.Errorf("expected the last record to be refused, got %v", err)
	}
	must.Equal(t, got.String(), `/k 00000000000000ab-up-1 application/json {"n":1}
/k 00000000000000ab-up-2 application/json {"n":2}
/k 00000000000000ab-up-2 application/json {"n":2}
/k 00000000000000ab-up-3 application/json {"n":3}
`)
}

func TestTLSFilesAreFoundFromThePipeline(t *testing.T) {
	addr := freeAddr(t)
	certs := rig.TempCerts(t)
	withCerts := func(f *fixture) *fixture {
		for name, from := range map[string]string{
			"ca.pem": certs.CAFile, "cert.pem": certs.ServerCertFile, "key.pem": certs.ServerKeyFile,
		} {
			f.must(os.Link(from, filepath.Join(f.dir, name)))
		}
		return f
	}
	server := withCerts(setUp(t,
		"[input.a]\n"+`http_server = { address = "${A}", cert_file = "cert.pem", key_file = "key.pem" }`, "A="+addr))
	client := withCerts(setUp(t, `[output.a]
http_client.url = "https://${A}/post"
http_client.retries = 100
http_client.retry_period = "50ms"
http_client.tls = { enabled = true, root_cas_file = "ca.pem" }`, "A="+addr))
	in, out := server.start(), client.open()
	written := make(chan error)
	go func() {
		_, err := out.Write(client.ctx, outgoings("42"))
		written <- err
	}()
	d, err := in.Read(server.ctx)
	server.must(err)
	must.Equal(t, string(d.Messages[0].Payload), "42")
	d.Ack()
	client.must(<-written)
}

type collector struct{ into *rig.Capture }

func (collector) Connect(context.Context) error { return nil }
func (collector) Close(context.Context) error   { return nil }
func (c collector) Write(_ context.Context, msg *service.Message) error {
	payload, err := msg.AsBytes()
	unit, _ := msg.MetaGet("unit")
	fmt.Fprintln(c.into, string(payload), unit)
	return err
}

func TestAProgramsOwnComponentsWork(t *testing.T) {
	var got rig.Capture
	made := 0
	spec := service.NewConfigSpec().Field(service.NewIntField("port"))
	service.MustRegisterOutput("embedded", spec,
		func(c *service.ParsedConfig, _ *service.Resources) (service.Output, int, error) {
			made++
			port, err := c.FieldInt("port")
			fmt.Fprintln(&got, port)
			return collector{&got}, 1, err
		})
	f := setUp(t, "[output.a]\nembedded.port = '502'")
	f.must(f.problems().Err())
	must.Equal(t, made, 0) // A check makes nothing.

	_, err := f.open().Write(f.ctx, []stream.Outgoing{
		{Seq: 1, Payload: []byte("7"), Meta: record.Meta{{Name: "unit", Value: []byte("bar")}}},
	})
	f.must(err)
	must.Equal(t, got.String(), "502\n7 bar\n")
}
