package registry

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"
)

// ErrNoSubject is the error for an output that has a registry, and no topic to name a subject after.
var ErrNoSubject = errors.New(`the schema registry needs a subject, such as "readings-value"`)

// Latest returns a subject's newest schema, and the prefix of the messages that are written with it.
func (r *Client[S]) Latest(ctx context.Context, subject string) (s S, prefix []byte, err error) {
	var text string
	found, err := r.client.SchemaByVersion(ctx, subject, -1)
	if err != nil {
		err = fmt.Errorf("finding subject %q: %w", subject, r.explain(err))
	} else {
		text, _, err = r.join(ctx, uint32(found.ID), found.Schema)
	}
	if text, prefix, err = r.settle(ctx, "latest-"+digest(subject), text, uint32(found.ID), err); err != nil {
		return s, nil, err
	}
	if s, err = r.language.Parse(text); err != nil {
		return s, nil, err
	}
	return s, prefix, nil
}

// Register returns the prefix of the messages that are written with the last of the parts.
// The others are registered under their names, as Confluent's clients do.
func (r *Client[S]) Register(ctx context.Context, subject string, parts ...Part) (prefix []byte, err error) {
	text, err := r.language.Join(parts)
	if err != nil {
		return nil, err
	}
	id, err := r.register(ctx, subject, parts)
	_, prefix, err = r.settle(ctx, "registered-"+digest(subject+"\x00"+text), text, id, err)
	return prefix, err
}

func (r *Client[S]) register(ctx context.Context, subject string, parts []Part) (uint32, error) {
	var found sr.SubjectSchema
	versions := map[string]int{}
	for i, part := range parts {
		s, under := sr.Schema{Schema: part.Text, Type: r.language.Type}, part.Name
		if i == len(parts)-1 {
			under = subject
		}
		for _, name := range part.Imports {
			s.References = append(s.References, sr.SchemaReference{Name: name, Subject: name, Version: versions[name]})
		}
		// It looks first, since many accounts may only read.
		var err error
		found, err = r.client.LookupSchema(ctx, under, s)
		if _, answered := errors.AsType[*sr.ResponseError](err); answered {
			if found.ID, err = r.client.RegisterSchema(ctx, under, s, -1, -1); err == nil && i < len(parts)-1 {
				found, err = r.client.LookupSchema(ctx, under, s)
			}
		}
		if err != nil {
			return 0, fmt.Errorf("registering the schema under subject %q: %w", under, r.explain(err))
		}
		versions[part.Name] = found.Version
	}
	return uint32(found.ID), nil
}

// settle keeps the registry's answer on disk, and gives the last one instead if the registry is down.
func (r *Client[S]) settle(ctx context.Context, name, text string, id uint32, err error) (string, []byte, error) {
	cached, cachedID := r.cache.get(name)
	switch {
	case err != nil && (cached == "" || !errors.Is(err, ErrUnavailable) || ctx.Err() != nil):
		return "", nil, err
	case err != nil:
		text, id = cached, cachedID
	case cachedID != id || cached != text:
		// A full disk must not stop the output that would empty it.
		_ = r.cache.put(name, text, id)
	}
	return text, binary.BigEndian.AppendUint32([]byte{0}, id), nil
}
