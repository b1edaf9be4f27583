// Package config reads a member's file:
//
//	name = "gw1"
//	pipelines = ["press.toml"]
//
//	[peers]
//	gw1 = "10.0.0.1:7400"
//	gw2 = "10.0.0.2:7400"
//	gw3 = "10.0.0.3:7400"
//
// The manual describes every option.
package config

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// MaxMembers bounds the members of a mesh.
const MaxMembers = 64

// A Member is the file of `brume node`, with its defaults filled in and its paths made absolute.
type Member struct {
	File string
	Name string
	// Listen is the address to bind. Address is where others find the member, or empty if the file doesn't tell.
	Listen, Address string
	// Certs is the folder of certificates. State is empty if the file names no folder.
	Certs, State string
	// Peers holds the other members' addresses by name. These win over the addresses that the mesh has stored.
	Peers map[string]string
	// Pipelines are the files that this member offers to the mesh. There may be none.
	Pipelines []string
	// Nearest is how many peers a commit is passed to, and AckReplicas how many must hold it before it counts.
	Nearest, AckReplicas int
	// FailureTimeout is how long a peer may be silent before it is out of reach.
	FailureTimeout time.Duration
	API            API
}

// API says where to serve the HTTP API, which is off if Listen is empty.
type API struct {
	Listen          string
	TLSCert, TLSKey string
	AllowPlainHTTP  bool
}

// Load reads a member's file, with the variables that lookupEnv finds. Its error is pipeline.Problems.
func Load(file string, lookupEnv func(string) (string, bool)) (*Member, error) {
	form, problems := pipeline.LoadForm(file, "node", lookupEnv)
	if problems != nil {
		return nil, problems
	}
	n := &Member{
		File: file, Certs: filepath.Join(filepath.Dir(file), "certs"),
		Nearest: 2, AckReplicas: 1, FailureTimeout: time.Second,
	}
	var peers, api pipeline.Table
	options := []pipeline.Option{
		checked("name", &n.Name, pipeline.CheckName).
			Need(`Give the name on this node's certificate, as in name = "gw1"`),
		checked("listen", &n.Listen, checkListen),
		pipeline.PathOption("certs", &n.Certs),
		pipeline.PathOption("state", &n.State),
		pipelines(&n.Pipelines, filepath.Dir(file)),
		pipeline.IntOption("nearest", &n.Nearest, 1, MaxMembers-1),
		pipeline.IntOption("ack_replicas", &n.AckReplicas, 0, MaxMembers-1),
		pipeline.DurationOption("failure_timeout", &n.FailureTimeout, 100*time.Millisecond),
		pipeline.TableOption("peers", &peers).
			Need(`Add [peers] with a line for each node, as in gw2 = "10.0.0.2:7400"`),
		pipeline.TableOption("api", &api),
	}
	form.Read(nil, form.Root, options...)
	if peers != nil {
		// TOML gives every line below [peers] to that table.
		for _, o := range options {
			if peers[o.Name] != nil {
				form.Fail([]string{"peers", o.Name}, "this is an option of the node; move it above [peers]")
				delete(peers, o.Name)
			}
		}
		n.readPeers(form, peers)
	}
	if api != nil {
		n.API.read(form, api)
	}
	if err := form.Problems().Err(); err != nil {
		return nil, err
	}
	return n, n.makeAbsolute()
}

func (n *Member) readPeers(form *pipeline.Form, table pipeline.Table) {
	path := []string{"peers"}
	n.Peers = map[string]string{}
	var options []pipeline.Option
	taken := map[string]string{}
	for _, name := range form.Keys(path, table) {
		options = append(options, checked(name, new(string), func(address string) error {
			if other, twice := taken[address]; twice {
				return fmt.Errorf("%s has this address too; give each node its own", other)
			}
			if err := pipeline.CheckName(name); err != nil {
				return err
			}
			n.Peers[name], taken[address] = address, name
			return CheckAddress(address)
		}))
	}
	form.Read(path, table, options...)

	n.Address = n.Peers[n.Name]
	delete(n.Peers, n.Name)
	_, port, _ := net.SplitHostPort(n.Address)
	switch _, listed := table[n.Name]; {
	case n.Name == "":
	case n.Listen == "" && listed:
		n.Listen = ":" + port
	case n.Listen == "" && form.Root["listen"] == nil:
		form.Fail(path, "%s, which is this node, is not listed; add its address, or set listen", n.Name)
	case !listed && CheckAddress(n.Listen) == nil:
		n.Address = n.Listen
	}
	switch {
	case len(form.Problems()) > 0:
	case len(n.Peers) == 0:
		// With nobody to ask, a member that lost its disk could not tell that the mesh exists.
		form.Fail(path, `there is no other node; add one, as in gw2 = "10.0.0.2:7400"`)
	case len(n.Peers) >= MaxMembers:
		form.Fail(path, "a mesh has at most %d nodes", MaxMembers)
	case n.AckReplicas > len(n.Peers):
		form.Fail([]string{"ack_replicas"}, "%d is more than the other nodes in [peers], "+
			"so nothing would be acknowledged; choose up to %d", n.AckReplicas, len(n.Peers))
	}
}

func (a *API) read(form *pipeline.Form, table pipeline.Table) {
	path := []string{"api"}
	form.Read(path, table,
		checked("listen", &a.Listen, checkListen).Need(`Give the API's address, as in listen = "127.0.0.1:8080"`),
		pipeline.PathOption("tls_cert", &a.TLSCert),
		pipeline.PathOption("tls_key", &a.TLSKey),
		pipeline.BoolOption("allow_plain_http", &a.AllowPlainHTTP),
	)
	host, _, err := net.SplitHostPort(a.Listen)
	switch {
	case (a.TLSCert == "") != (a.TLSKey == ""):
		form.Fail(path, "tls_cert and tls_key go together; give both")
	case err == nil && a.TLSCert == "" && !a.AllowPlainHTTP && host != "localhost" && !net.ParseIP(host).IsLoopback():
		form.Fail(pipeline.Below(path, "listen"), "other machines can reach %s, so it needs tls_cert and tls_key; "+
			"or listen on 127.0.0.1, or set allow_plain_http = true on a network that you trust", a.Listen)
	}
}

func (n *Member) makeAbsolute() (err error) {
	paths := []*string{&n.Certs, &n.State, &n.API.TLSCert, &n.API.TLSKey}
	for i := range n.Pipelines {
		paths = append(paths, &n.Pipelines[i])
	}
	for _, path := range paths {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return err
}

// checked is text that check accepts.
func checked(name string, into *string, check func(string) error) pipeline.Option {
	return pipeline.NewOption(name, func(value any) error {
		text, err := pipeline.AsText(value)
		if err != nil {
			return err
		}
		text = strings.TrimSpace(text)
		if err = check(text); err == nil {
			*into = text
		}
		return err
	})
}

// pipelines is a list of paths, which may be empty.
func pipelines(into *[]string, dir string) pipeline.Option {
	return pipeline.NewOption("pipelines", func(value any) error {
		for _, item := range pipeline.AsList(value) {
			path, err := pipeline.AsText(item)
			switch {
			case err != nil:
				return err
			case strings.TrimSpace(path) == "":
				return errors.New("a path is empty")
			case !filepath.IsAbs(path):
				path = filepath.Join(dir, path)
			}
			if slices.Contains(*into, path) {
				return fmt.Errorf("%q is listed twice", item)
			}
			*into = append(*into, path)
		}
		return nil
	})
}
