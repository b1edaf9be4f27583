package web

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestBodies(t *testing.T) {
	for _, c := range []struct {
		options, format string
		want            []string
	}{
		{"", "", []string{"POST application/x-ndjson aa-node-1-2 {\"a\":1}\n{\"a\":\"x\\ny\"}\n"}},
		{"body: array, compression: gzip", "", []string{`POST application/json aa-node-1-2 [{"a":1},{"a":"x\ny"}]`}},
		{"body: array, max_batch: 1, headers: {content-type: a/b}", "",
			[]string{`POST a/b aa-node-1-1 [{"a":1}]`, `POST a/b aa-node-2-2 [{"a":"x\ny"}]`}},
		{"body: single, method: PUT", "",
			[]string{"PUT application/json aa-node-1 {\n\"a\":1}", `PUT application/json aa-node-2 {"a":"x\ny"}`}},
		{"", "csv", []string{"POST text/csv aa-node-1-2 a\n1\n\"x\ny\"\n"}},
	} {
		h := connectortest.New(t)
		h.Env.Format.Name = c.format
		s := newService(h, nil)
		must.OK(t, send(h, newOutbox("{\n\"a\":1}", `{"a":"x\ny"}`), s.URL, c.options))
		var got []string
		for _, r := range s.requests() {
			got = append(got, strings.Join([]string{r.Method, r.Header.Get("Content-Type"), r.key, r.body}, " "))
		}
		h.Expect(got, c.want...)
	}
}

func TestAnArrayStaysJSONWhateverTheRecordsAre(t *testing.T) {
	h := connectortest.New(t)
	s, box := newService(h, nil), newOutbox(`1],[2`, "\xff", "3")
	must.OK(t, send(h, box, s.URL, "body: array"))
	h.Expect(s.bodies(), `["1],[2"]`, "[3]")
	must.Equal(t, box.Refused[0].Seq, 2)
}

// The backlog grows between the tries, the server refuses and loses answers, and max_batch is edited.
func TestAServerThatHeedsTheKeyGetsEachRecordOnce(t *testing.T) {
	for seed := range uint64(10) {
		h, rng, losses := connectortest.New(t), rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
		bodyOf, stored := map[string]string{}, []string(nil)
		s := newService(h, func(w http.ResponseWriter, r received) {
			switch earlier, repeated := bodyOf[r.key]; {
			case repeated && earlier != r.body:
				t.Errorf("seed %d: the key %s came with %q, and then with %q", seed, r.key, earlier, r.body)
			case strings.Contains(r.body, "bad"):
				w.WriteHeader(http.StatusUnprocessableEntity)
			case len(r.body) > 60:
				w.WriteHeader(http.StatusRequestEntityTooLarge)
			case !repeated:
				stored = append(stored, strings.Fields(r.body)...)
			}
			if bodyOf[r.key] = r.body; losses.IntN(5) == 0 {
				w.WriteHeader(http.StatusGatewayTimeout)
			}
		})
		box, want, seq := newOutbox(), []string(nil), uint64(0)
		for run, failed := 0, false; run < 30 || failed; run++ {
			for range rng.IntN(max(30-run, 1)) {
				payload := "bad"
				if seq++; rng.IntN(20) > 0 {
					payload = fmt.Sprint(seq)
					want = append(want, payload)
				}
				box.Records = append(box.Records, connectortest.Outgoing(seq, payload)...)
			}
			box = &connectortest.Outbox{Store: box.Store, Records: box.Records} // a crash
			failed = send(h, box, s.URL, fmt.Sprint("max_batch: ", 2+rng.IntN(40))) != nil
		}
		s.Close()
		h.Expect(stored, want...)
	}
}

func TestTheStoredPositionOpens(t *testing.T) {
	h := connectortest.New(t)
	s, box := newService(h, nil), newOutbox("1", "2", "3", "4", "5")
	box.Store.Position = must.Read(t, "testdata/position-v1")
	must.OK(t, send(h, box, s.URL, ""))
	h.Expect(s.bodies(), "1\n2\n", "3\n", "4\n5\n")

	box = newOutbox()
	box.Store.Position = []byte{positionVersion + 1}
	must.Fail(t, box.Open(h.Ctx, h.Unopened(Output(), "url: "+s.URL)), "newer Brume")
}

func TestARefusedRecordHasTheServersReason(t *testing.T) {
	h := connectortest.New(t)
	s := newService(h, func(w http.ResponseWriter, r received) {
		if strings.Contains(r.body, "17") {
			http.Error(w, "no such\r\n\x1bmachine"+strings.Repeat(".", 1<<20), http.StatusConflict)
		}
	})
	box := newOutbox(connectortest.Numbers(100)...)
	must.OK(t, send(h, box, s.URL, "refuse_on: [409]"))
	must.Equal(t, len(box.Refused), 1)
	must.Fail(t, box.Refused[0], "409 Conflict: no such machine")
	must.Equal(t, len(box.Refused[0].Error()) < 2*maxReason, true)
	must.Equal(t, len(strings.Fields(strings.Join(s.bodies(), ""))), 99)
}

func TestBatchesShrinkToWhatTheServerTakes(t *testing.T) {
	h, refusals := connectortest.New(t), 0
	s := newService(h, func(w http.ResponseWriter, r received) {
		if len(r.body) > 1000 {
			refusals++
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	})
	box, out := newOutbox(), h.Unopened(Output(), "url: "+s.URL)
	must.OK(t, box.Open(h.Ctx, out))
	var before int
	for round := range uint64(2) {
		before, box.Records = refusals, connectortest.Outgoing(1+round*2000, connectortest.Numbers(2000)...)
		must.OK(t, box.Send(h.Ctx, out))
	}
	must.Equal(t, refusals, before)
	h.Expect(strings.Fields(strings.Join(s.bodies(), "")),
		append(connectortest.Numbers(2000), connectortest.Numbers(2000)...)...)

	box.Records = connectortest.Outgoing(5000, strings.Repeat("1", 1001))
	must.OK(t, box.Send(h.Ctx, out))
	must.Fail(t, box.Refused[0], "413")
}

func TestOtherAnswersHoldTheBacklog(t *testing.T) {
	date := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		status           int
		retryAfter, says string
		wait             time.Duration
	}{
		{429, "7", "429 Too Many Requests", 7 * time.Second},
		{503, date.Add(time.Minute).Format(http.TimeFormat), "503", time.Minute},
		{413, "3", "413", 3 * time.Second},
		{503, "soon", "503", 0},
		{401, "", "check the token or password", 0},
		{404, "", "404 Not Found", 0},
		{302, "", "on https://elsewhere.invalid", 0},
		{500, "", "500", 0},
	} {
		h := connectortest.New(t)
		s := newService(h, func(w http.ResponseWriter, r received) {
			w.Header().Set("Date", date.Format(http.TimeFormat))
			w.Header().Set("Retry-After", c.retryAfter)
			w.Header().Set("Location", "https://elsewhere.invalid/s3cret")
			http.Error(w, "you sent "+r.Header.Get("Authorization"), c.status)
		})
		box := newOutbox("1")
		err := send(h, box, s.URL+"/s3cret?q=s3cret", "token: s3cret")
		must.Fail(t, err, s.URL, c.says)
		must.Equal(t, stream.Delay(err), c.wait)
		if box.Save(); len(box.Records) != 1 || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%d records are left after %v", len(box.Records), err)
		}
		s.Close()
		err = send(h, box, s.URL+"/s3cret", "")
		if must.Fail(t, err, "cannot reach "+s.URL); strings.Contains(err.Error(), "s3cret") {
			t.Error(err)
		}
	}
}

func TestARequestGetsMoreTimeUntilItIsThrough(t *testing.T) {
	h := connectortest.New(t)
	s := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		time.Sleep(250 * time.Millisecond)
	}))
	defer s.Close()
	box, out := newOutbox("1"), h.Unopened(Output(), "{timeout: 100ms, url: '"+s.URL+"'}")
	must.OK(t, box.Open(h.Ctx, out))
	must.Fail(t, box.Send(h.Ctx, out), "did not answer within 100ms")
	must.OK(t, box.Drain(h.Ctx, out))
}

func TestLogins(t *testing.T) {
	h := connectortest.New(t)
	s := newService(h, nil)
	must.OK(t, send(h, newOutbox("1"), s.URL, `token: "t\n"`))
	must.OK(t, send(h, newOutbox("1"), s.URL, "headers: {authorization: Key k}"))
	must.OK(t, send(h, newOutbox("1"), s.URL, "username: u, password: 'p@:/'"))
	must.OK(t, send(h, newOutbox("1"), strings.Replace(s.URL, "//", "//u:p%40%3A%2F@", 1), ""))
	var got []string
	for _, r := range s.requests() {
		got = append(got, r.Header.Get("Authorization"))
	}
	h.Expect(got, "Bearer t", "Key k", "Basic dTpwQDov", "Basic dTpwQDov")
}

func TestClientCertificates(t *testing.T) {
	h, certs := connectortest.New(t), rig.TempCerts(t)
	s := unstartedService(h, nil)
	s.TLS, s.Config.ErrorLog = must.Get(certs.ServerConfig())(t), log.New(io.Discard, "", 0)
	s.TLS.ClientAuth = tls.RequireAndVerifyClientCert
	s.StartTLS()
	box, trust := newOutbox("1"), "root_cas_file: "+strconv.Quote(certs.CAFile)
	must.Fail(t, send(h, box, s.URL, ""), "unknown authority")
	must.Fail(t, send(h, box, s.URL, "tls: {"+trust+"}"), "cannot reach")
	// The server answers this with 400, which is not the record's fault.
	must.Fail(t, send(h, box, strings.Replace(s.URL, "https", "http", 1), ""), s.Listener.Addr().String())
	must.OK(t, send(h, box, s.URL, fmt.Sprintf("tls: {%s, client_certs: [{cert_file: %q, key_file: %q}]}",
		trust, certs.ClientCertFile, certs.ClientKeyFile)))
	h.Expect(s.bodies(), "1\n")
}

func TestMistakenOptions(t *testing.T) {
	const url = "url: 'http://a', "
	for options, want := range map[string]string{
		"url: example.com/a":                      "url: write an address",
		"url: 'http://u:s3cret/@a'":               "url: write an address",
		"url: 'http://a/${! this.a }'":            "cannot depend on the record",
		url + "tls: {enabled: true}":              "write https://",
		url + "token: s3cret, username: u":        "two logins",
		url + "password: s3cret":                  "set username too",
		url + `headers: {A: "s3cret\nB: b"}`:      "headers.A: a header cannot hold a line break",
		url + "headers: {'a b': c}":               "no header's name",
		url + "headers: {idempotency-key: a}":     "Brume sets this header",
		url + "headers: {Content-Encoding: gzip}": "compression",
		url + "max_batch: 0":                      "max_batch: must be more than 0",
		url + "refuse_on: [200]":                  "no status of failure",
	} {
		_, err := connectortest.New(t).NewOutput(Output(), "{"+options+"}")
		if must.Fail(t, err, want); strings.Contains(err.Error(), "s3cret") {
			t.Error(err)
		}
	}
}

// The outbox is read a little over 1 MiB at a time.
func TestABacklogGoesInFullBatches(t *testing.T) {
	h := connectortest.New(t)
	s, box := newService(h, nil), newOutbox()
	out := h.Unopened(Output(), "url: "+s.URL)
	must.OK(t, box.Open(h.Ctx, out))
	read := slices.Repeat([]string{strings.Repeat("1", 999)}, 1100)
	for range 5 {
		box.Save()
		box.Records = connectortest.Outgoing(box.Store.Through+1, read...)
		box.Records = box.Records[:cmp.Or(out.(stream.Limiter).MaxRecords(), len(read))]
		must.OK(t, box.Send(h.Ctx, out))
	}
	for _, body := range s.bodies()[2:] {
		if len(body) < batchBytes*9/10 || len(body) > batchBytes {
			t.Errorf("a batch has %d bytes", len(body))
		}
	}
}
