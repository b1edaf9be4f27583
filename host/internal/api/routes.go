package api

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/api/dashboard"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/cluster/migrate"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
)

// How long a request may take, its body included.
const (
	quick = 15 * time.Second
	// slow allows for compiling a module, copying a store, or rescaling an overloaded actor, on a small machine.
	slow = 10 * time.Minute
	// lasting ends a tap that has been forgotten, or a migration that gets nowhere.
	lasting = 24 * time.Hour
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

//go:embed openapi.json
var openAPI []byte

// A handler writes its answer, or writes nothing and returns an error.
type handler func(http.ResponseWriter, *http.Request) error

type route struct {
	method, path string
	limit        time.Duration
	handle       handler
}

func (r route) needsToken() bool { return strings.HasPrefix(r.path, "/v1/") }

func (s *Server) routes() []route {
	const pipeline = "/v1/pipelines/{pipeline}"
	const operator = pipeline + "/operators/{operator}"
	const arrival = "/v1/arrivals/{arrival}"
	return []route{
		{"GET", "/healthz", quick, healthy},
		{"GET", "/readyz", quick, s.ready},
		{"GET", "/metrics", quick, s.metrics},
		{"GET", "/v1/openapi.json", quick, describeAPI},

		{"GET", "/v1/pipelines", quick, answer(s.pipelines)},
		{"GET", pipeline, quick, answerFor(s.findPipeline, getPipeline)},
		{"POST", pipeline + "/pause", slow, answerFor(s.findPipeline, s.setPaused(true))},
		{"POST", pipeline + "/resume", slow, answerFor(s.findPipeline, s.setPaused(false))},
		{"POST", pipeline + "/reload", slow, answerFor(s.findOwned, reloadBy((*app.Pipeline).ReloadEditing))},
		{"POST", pipeline + "/reload/check", slow, answerFor(s.findOwned, reloadBy((*app.Pipeline).CheckReload))},
		{"POST", pipeline + "/rollback", slow, answerFor(s.findPipeline, rollBack)},
		{"GET", pipeline + "/savepoint", slow, s.savepoint},
		{"GET", pipeline + "/errors", quick, answerFor(s.findPipeline, getFailures)},
		{"GET", pipeline + "/dead-letters", quick, answerFor(s.findOwned, getDeadLetters)},
		{"POST", pipeline + "/dead-letters/replay", slow, answerFor(s.findOwned, replayLetters)},
		{"POST", pipeline + "/dead-letters/discard", slow, answerFor(s.findOwned, discardLetters)},
		{"GET", pipeline + "/nodes/{node}/tap", lasting, s.tap},
		{"GET", pipeline + "/operators", quick, answerFor(s.findPipeline, getOperators)},
		{"GET", operator, quick, answerFor(s.findPipeline, getOperator)},
		{"PUT", operator + "/parallelism", slow, answerFor(s.findPipeline, putParallelism)},
		{"PUT", operator + "/module", slow, answerFor(s.findPipeline, putModule)},
		{"GET", operator + "/keys", quick, answerFor(s.findPipeline, getKeys)},
		{"GET", operator + "/state/{key...}", quick, answerFor(s.findPipeline, getKeyState)},

		{"GET", "/v1/release", quick, answer(s.getRelease)},

		{"GET", "/v1/mesh", quick, s.withMesh(nil)},
		{"POST", "/v1/mesh/members", slow, s.withMesh(s.addMember)},
		{"DELETE", "/v1/mesh/members/{member}", slow, s.withMesh(s.removeMember)},

		{"GET", "/v1/migrations", quick, answerFor(s.findMigrator, migrations)},
		{"POST", pipeline + "/migrate", lasting, answerFor(s.findMigrator, s.depart)},
		{"POST", "/v1/departures/{departure}/confirm", quick, answerFor(s.findMigrator, confirm)},
		{"POST", "/v1/arrivals", quick, answerFor(s.findMigrator, invite)},
		{"POST", arrival + "/offer", slow, answerFor(s.findMigrator, takeOffer)},
		{"POST", arrival + "/copy", slow, answerFor(s.findMigrator, takeChunk((*migrate.Migrator).Copy))},
		{"POST", arrival + "/check", slow, answerFor(s.findMigrator, checkCopy)},
		{"POST", arrival + "/prepare", slow, answerFor(s.findMigrator, takeChunk((*migrate.Migrator).Prepare))},
		{"POST", arrival + "/release", slow, answerFor(s.findMigrator, takeOver)},
		{"POST", arrival + "/cancel", slow, answerFor(s.findMigrator, dropCopy)},

		{"GET", "/v1/getalloperators", quick, answer(s.getAllOperators)},
		{"GET", "/v1/getlatency", quick, answerFor(s.findTarget, getLatency)},
		{"GET", "/v1/getoperatorparallelism", quick, answerFor(s.findTarget, getParallelism)},
		{"POST", "/v1/setoperatorparallelism", slow, answerFor(s.findTarget, setParallelism)},
	}
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, rt := range s.routes() {
		mux.Handle(rt.method+" "+rt.path, s.wrap(rt))
		wrongMethod := func(w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Allow", rt.method)
			return failure(http.StatusMethodNotAllowed, "this route takes %s, not %s", rt.method, r.Method)
		}
		mux.Handle(rt.path, s.wrap(route{path: rt.path, limit: quick, handle: wrongMethod}))
	}
	mux.Handle("GET /{$}", dashboard.Handler())
	mux.Handle("GET /assets/", dashboard.Handler())
	mux.Handle("/v1/", s.wrap(route{path: "/v1/", limit: quick, handle: func(http.ResponseWriter, *http.Request) error {
		return failure(http.StatusNotFound, "there is no such route; /v1/openapi.json lists them")
	}}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("X-Frame-Options", "DENY")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if s.mesh != nil {
			h.Set(meshHeader, "1")
		}
		mux.ServeHTTP(w, r)
	})
}

// wrap gives a route its token check, its time limit and its error responses.
func (s *Server) wrap(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if rt.needsToken() {
			if err := s.admit(w, r); err != nil {
				writeError(w, err)
				return
			}
		}
		ctx, cancel := context.WithTimeout(r.Context(), rt.limit)
		defer cancel()
		// Deadlines fail only on a closed connection, which the next read or write reports.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(rt.limit))
		if err := rt.handle(w, r.WithContext(ctx)); err != nil {
			writeError(w, err)
		}
	}
}

// answer makes a handler of a function whose result is sent as JSON.
func answer[T any](f func(*http.Request) (T, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		result, err := f(r)
		if err == nil {
			writeJSON(w, http.StatusOK, result)
		}
		return err
	}
}

// answerFor is answer for a function of something that the request names, such as a pipeline.
func answerFor[S, T any](find func(*http.Request) (S, error), f func(S, *http.Request) (T, error)) handler {
	return answer(func(r *http.Request) (none T, _ error) {
		subject, err := find(r)
		if err != nil {
			return none, err
		}
		return f(subject, r)
	})
}

// A paced writer gives the client writeTimeout for each write, however long the answer took to make.
type paced struct{ w http.ResponseWriter }

func (p paced) Write(b []byte) (int, error) {
	if err := http.NewResponseController(p.w).SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return p.w.Write(b)
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(paced{w}).Encode(body) // The client has gone.
}

func failure(status int, format string, args ...any) error {
	return &client.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func writeError(w http.ResponseWriter, err error) {
	e := describeError(err)
	writeJSON(w, e.Status, e)
}

func describeError(err error) *client.Error {
	e := &client.Error{Status: http.StatusInternalServerError, Message: err.Error()}
	var refusal *app.SteerError
	switch {
	case errors.As(err, &e):
	case errors.Is(err, runner.ErrStopped), errors.As(err, &refusal) && refusal.Conflict:
		e.Status = http.StatusConflict
	case refusal != nil:
		e.Status, e.Decisions = http.StatusUnprocessableEntity, decisionsIn(err)
	case errors.As(err, new(app.NoSuchLetter)):
		e.Status = http.StatusNotFound
	case errors.Is(err, context.DeadlineExceeded):
		e.Status, e.Message = http.StatusGatewayTimeout, "the pipeline is held up, by a long call or by its disk; "+
			"a change may yet take effect, so look before you try again"
	}
	return e
}

func healthy(w http.ResponseWriter, _ *http.Request) error {
	_, _ = io.WriteString(w, "ok\n")
	return nil
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) error {
	if s.follower != nil && len(s.monitors()) == 0 {
		return failure(http.StatusServiceUnavailable, "no release is running")
	}
	for _, m := range s.monitors() {
		if !m.Live().Running() {
			return failure(http.StatusServiceUnavailable, "pipeline %s is not running", m.Spec.Name)
		}
	}
	return healthy(w, r)
}

func describeAPI(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(openAPI)
	return nil
}
