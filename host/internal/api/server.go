// Package api serves the HTTP API of a running host.
package api

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/cluster/migrate"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/policy"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

const (
	maxConnections = 128
	maxHeaders     = 32 << 10
	headerTimeout  = 5 * time.Second
	idleTimeout    = 30 * time.Second
	// writeTimeout is how long a client has to take an answer, or each part of a long one.
	writeTimeout = 15 * time.Second
	stopTimeout  = time.Second
)

// Options say where and how to listen. Package host documents the fields.
type Options struct {
	Listen          string
	TLSCert, TLSKey string
	AllowPlainHTTP  bool
	// Mesh is nil unless the host is a member of one.
	Mesh Mesh
	// Follower is nil unless the host's pipeline comes from a registry.
	Follower Follower
	// Accept, if not nil, has Run take the pipelines that it allows from other hosts.
	Accept *policy.Policy
}

// An OptionError blames the options, so that trying again is of no use.
type OptionError string

func (e OptionError) Error() string { return string(e) }

func badOption(format string, args ...any) error { return OptionError(fmt.Sprintf(format, args...)) }

// A Server serves the API for the pipelines that have been added to it.
type Server struct {
	log      *slog.Logger
	listener net.Listener
	url      string
	// token is a digest, so that comparing takes the same time whatever the lengths.
	token    [sha256.Size]byte
	taps     chan struct{}
	mesh     Mesh
	follower Follower
	began    written
	// migrator is nil unless Run has made the Server.
	migrator *migrate.Migrator

	mu    sync.Mutex
	added []*monitor
}

// Run is migrate.Migrator.Run with the API beside it. The port is taken before any pipeline starts.
func Run(ctx context.Context, a *app.App, o Options, pipelines []*app.Pipeline, ready func()) error {
	var state pipeline.State
	if len(pipelines) > 0 {
		state = pipelines[0].Spec.State
	}
	s, err := Listen(a, o, state)
	if err != nil {
		for _, p := range pipelines {
			p.Close()
		}
		return err
	}
	defer s.Close()

	var serving sync.WaitGroup
	defer serving.Wait()
	// The API outlasts ctx, and so answers while the pipelines stop.
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	s.migrator = migrate.New(a, o.Accept, s)
	return s.migrator.Run(ctx, pipelines, func() {
		serving.Go(func() { s.Serve(life) })
		s.log.Info("listening on " + s.URL())
		if ready != nil {
			ready()
		}
	})
}

// Listen takes the port, for a Server that must be closed. A token that it generates is kept
// beside the folder of a pipeline with these settings, which may be zero.
func Listen(a *app.App, o Options, state pipeline.State) (*Server, error) {
	address, secure, err := o.check()
	if err != nil {
		return nil, err
	}
	token, err := findToken(a, state)
	if err != nil {
		return nil, err
	}
	socket, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; give --listen another address", o.Listen, errors.Unwrap(err))
	}
	s := &Server{
		log: a.Log, listener: netutil.LimitListener(socket, maxConnections), url: "http://" + socket.Addr().String(),
		token: sha256.Sum256([]byte(token)), taps: make(chan struct{}, maxTaps), mesh: o.Mesh,
		follower: o.Follower, began: writtenNow(),
	}
	if secure != nil {
		s.listener, s.url = tls.NewListener(s.listener, secure), "https://"+socket.Addr().String()
	} else if !address.IP.IsLoopback() {
		s.log.Warn("the API has no TLS, so whoever can see its traffic can take the token")
	}
	if a.URL = s.url; address.IP == nil || address.IP.IsUnspecified() {
		name, _ := os.Hostname() // Without it, the port still helps.
		a.URL = strings.Replace(s.url, socket.Addr().String(),
			net.JoinHostPort(name, strconv.Itoa(socket.Addr().(*net.TCPAddr).Port)), 1)
	}
	return s, nil
}

// URL returns where the Server listens.
func (s *Server) URL() string { return s.url }

// Close frees the port, and removes every pipeline.
func (s *Server) Close() {
	s.listener.Close()
	s.removeFunc(func(*monitor) bool { return true })
}

// check returns the address to bind, and the TLS settings if there are any.
func (o Options) check() (*net.TCPAddr, *tls.Config, error) {
	address, err := net.ResolveTCPAddr("tcp", o.Listen)
	switch {
	case err != nil:
		return nil, nil, badOption("--listen: %v; write it as 127.0.0.1:8080", err)
	case (o.TLSCert == "") != (o.TLSKey == ""):
		return nil, nil, badOption("--tls-cert and --tls-key go together; give both")
	case o.TLSCert != "":
		pair, err := tls.LoadX509KeyPair(o.TLSCert, o.TLSKey)
		if err != nil {
			return nil, nil, badOption("--tls-cert and --tls-key: %v", err)
		}
		return address, &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
	case !address.IP.IsLoopback() && !o.AllowPlainHTTP:
		return nil, nil, badOption("--listen %s can be reached from other machines, "+
			"so it needs --tls-cert and --tls-key; or listen on 127.0.0.1:%d, "+
			"or give --allow-plain-http on a network that you trust", o.Listen, address.Port)
	}
	return address, nil, nil
}

// Serve answers until ctx ends. It speaks HTTP/1 alone, so the bound on connections also bounds requests.
func (s *Server) Serve(ctx context.Context) {
	var open atomic.Int64
	routes := s.handler()
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if open.Load() > maxConnections/2 { // Idle connections must not keep others out.
				w.Header().Set("Connection", "close")
			}
			routes.ServeHTTP(w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				open.Add(1)
			case http.StateClosed:
				open.Add(-1)
			}
		},
		MaxHeaderBytes:    maxHeaders,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: quick, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err := <-failed:
		s.log.Error("the API has stopped; the pipelines run on", "error", err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close() // Its error is about the listener, which is closed already.
	}
}
