package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/handlers"
	"github.com/gorilla/mux"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

const (
	maxHeaders    = 16 << 10
	headerTimeout = 10 * time.Second
	// readTimeout is for a whole request, or for the rest of a large websocket message.
	readTimeout = 2 * time.Minute
	idleTimeout = 2 * time.Minute
	// writeTimeout is how long a sender has to take its answer, and stopTimeout the same when the input stops.
	writeTimeout = 15 * time.Second
	stopTimeout  = time.Second
)

type httpInput struct {
	*inbox
	address, certFile, keyFile string
	token, welcome             string
	verbs, origins             []string
	timeout                    time.Duration
	connections                int

	server   *http.Server
	listener *limitedListener
}

func newHTTP(o *connector.Options, env connector.Env) (stream.Input, error) {
	in := &httpInput{
		inbox: newInbox(env), address: o.Text("address"), certFile: o.Text("cert_file"), keyFile: o.Text("key_file"),
		token: strings.TrimSpace(o.Text("token")), welcome: o.Text("ws_welcome_message"),
		verbs:   o.Texts("allowed_verbs"),
		timeout: o.Duration("timeout"), connections: o.Count("max_connections"),
	}
	_, _, err := net.SplitHostPort(in.address)
	switch {
	case err != nil:
		o.Fail("address", `is not host:port; write it as "127.0.0.1:4195"`)
	case !connector.IsLoopback(in.address) && in.token == "" && !o.Flag("allow_anonymous"):
		o.Fail("address",
			`other machines can reach %s; beside it, add token = "${INGEST_TOKEN}" and set that variable, `+
				"or add allow_anonymous = true to let anyone send", in.address)
	case len(in.verbs) == 0:
		o.Fail("allowed_verbs", "is empty; name at least one")
	case (in.certFile == "") != (in.keyFile == ""):
		o.Fail("cert_file", "goes together with key_file; give both")
	}
	in.server = &http.Server{
		Handler: in.routes(o), MaxHeaderBytes: maxHeaders,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, IdleTimeout: idleTimeout,
		WriteTimeout: readTimeout + 2*in.timeout + writeTimeout,
		BaseContext:  func(net.Listener) context.Context { return in.life },
		ErrorLog:     slog.NewLogLogger(env.Log.Handler(), slog.LevelDebug),
	}
	return in, nil
}

func (in *httpInput) routes(o *connector.Options) http.Handler {
	router := mux.NewRouter()
	route := func(option string, serve func(http.ResponseWriter, *http.Request) *refusal) {
		path := o.Text(option)
		if path == "" {
			return
		}
		match := router.Path
		if strings.HasSuffix(path, "/") {
			match = router.PathPrefix
		}
		if err := match(path).Handler(in.guard(serve)).GetError(); err != nil {
			o.Fail(option, "%v", err)
		}
	}
	route("path", in.post)
	route("ws_path", in.upgrade)
	if !o.Flag("cors", "enabled") {
		return router
	}
	if in.origins = o.Texts("cors", "allowed_origins"); len(in.origins) == 0 {
		o.Fail("cors", "allows no origin; name one in allowed_origins")
	}
	return handlers.CORS(
		handlers.AllowedOrigins(in.origins), handlers.AllowedMethods(in.verbs),
		handlers.AllowedHeaders([]string{"Authorization", "Content-Type"}),
	)(router)
}

// Start leaves its error to Read, which can stop the pipeline from inside another component too.
func (in *httpInput) Start(stream.Resume) error {
	if err := in.listen(); err != nil {
		in.stop(stream.Fatal(err))
	}
	return nil
}

func (in *httpInput) listen() error {
	var secure *tls.Config
	if in.certFile != "" {
		pair, err := tls.LoadX509KeyPair(in.env.Path(in.certFile), in.env.Path(in.keyFile))
		if err != nil {
			return fmt.Errorf("cert_file and key_file: %w", err)
		}
		// It speaks HTTP/1 alone, so the bound on connections also bounds requests.
		secure = &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"http/1.1"}}
	}
	socket, err := net.Listen("tcp", in.address)
	if err != nil {
		return fmt.Errorf("%w; stop what has that address, or choose another", err)
	}
	in.listener = in.limit(socket, in.connections)
	listener, scheme := net.Listener(in.listener), "http"
	if secure != nil {
		listener, scheme = tls.NewListener(listener, secure), "https"
	} else if in.token != "" && !connector.IsLoopback(in.address) {
		in.env.Log.Warn("whoever can see the traffic can take the token; add cert_file and key_file")
	}
	in.env.Log.Info("listening on " + scheme + "://" + socket.Addr().String())
	in.listening.Store(true)
	go func() { in.stop(stream.Fatal(in.server.Serve(listener))) }()
	return nil
}

var errClosed = stream.Fatal(errors.New("the input is closed"))

// Close answers the senders that still wait with 503.
func (in *httpInput) Close(ctx context.Context) error {
	in.stop(errClosed)
	if in.listening.Swap(false) {
		defer in.listener.Close() // The server may not have come to it yet.
	}
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if in.server.Shutdown(ctx) != nil {
		_ = in.server.Close() // Its error is about the listener, which is closed already.
	}
	return nil
}
