// Package wiring gives package app the parts that lie above it. It is the only place that knows every state backend.
package wiring

import (
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
	"github.com/brume-edge/brume/host/internal/tool/build"
)

// NewApp is app.New with all that Brume has built in.
func NewApp(opts app.Options) *app.App {
	opts.Backend, opts.Builder = backend, build.Module
	if opts.Connectors == nil {
		opts.Connectors = Connectors()
	}
	return app.New(opts)
}

func backend(p *app.Pipeline) app.Backend {
	switch {
	case p.Spec.State.InKafka():
		return kafkastate.Backend{}
	case p.InMemory():
		return app.Memory{}
	default:
		return guardedDisk{}
	}
}

// guardedDisk is app.Disk, but refuses a folder whose state has gone into Kafka or to another host.
type guardedDisk struct{ app.Disk }

func (d guardedDisk) Open(p *app.Pipeline) (app.Storage, error) {
	dir, err := p.App().StoreDir(p.Spec)
	if err == nil {
		err = kafkastate.CheckNoCache(p, dir)
	}
	if err != nil {
		return app.Storage{}, err
	}
	storage, err := d.Disk.Open(p)
	if err != nil {
		return app.Storage{}, err
	}
	// The open store locks the folder, so no other process can move the pipeline after this check.
	if err := ownership.Check(dir); err != nil {
		storage.Store.Close()
		return app.Storage{}, err
	}
	return storage, nil
}
