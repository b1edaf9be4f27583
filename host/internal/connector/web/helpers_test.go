package web

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

type received struct {
	*http.Request
	body, key string
}

// A webService keeps the requests that its handler has answered with 2xx.
type webService struct {
	*httptest.Server
	mu    sync.Mutex
	taken []received
}

func unstartedService(h *connectortest.Harness, handle func(http.ResponseWriter, received)) *webService {
	s := &webService{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from, err := io.Reader(r.Body), error(nil)
		if r.Header.Get("Content-Encoding") == Gzip {
			from, err = gzip.NewReader(from)
		}
		var body []byte
		if err == nil {
			body, err = io.ReadAll(from)
		}
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		got, answer := received{r, string(body), r.Header.Get(keyHeader)}, httptest.NewRecorder()
		s.mu.Lock()
		defer s.mu.Unlock()
		if handle != nil {
			handle(answer, got)
		}
		if answer.Code/100 == 2 {
			s.taken = append(s.taken, got)
		}
		for name, values := range answer.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	h.Cleanup(s.Close)
	return s
}

func newService(h *connectortest.Harness, handle func(http.ResponseWriter, received)) *webService {
	s := unstartedService(h, handle)
	s.Start()
	return s
}

func (s *webService) requests() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.taken)
}

func (s *webService) bodies() (bodies []string) {
	for _, r := range s.requests() {
		bodies = append(bodies, r.body)
	}
	return bodies
}

func newOutbox(payloads ...string) *connectortest.Outbox {
	return &connectortest.Outbox{
		Store: stream.Resume{StoreID: "aa", Durable: true}, Records: connectortest.Outgoing(1, payloads...),
	}
}

// send is one run's one try at delivering what waits.
func send(h *connectortest.Harness, box *connectortest.Outbox, url, options string) error {
	h.Helper()
	out := h.Unopened(Output(), "{url: '"+url+"', "+options+"}")
	must.OK(h, box.Open(h.Ctx, out))
	return box.Send(h.Ctx, out)
}
