package changelog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// ImportFlag names an empty topic that exists from before an import touches the changelog until it has filled it.
func (s *Client) ImportFlag() string { return s.name + "-importing" }

// Importing reports whether an import is under way, or was interrupted.
func (s *Client) Importing(ctx context.Context) (bool, error) {
	t, err := s.lookUp(ctx, s.ImportFlag())
	return t.Name != "", err
}

// SetImporting makes or deletes the flag.
func (s *Client) SetImporting(ctx context.Context, importing bool) error {
	if !importing {
		return s.remove(ctx, s.ImportFlag())
	}
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeout)
	defer cancel()
	_, err := kafka.EnsureTopic(ctx, s.admin, s.ImportFlag(), func() error {
		return kafka.NewTopic{Name: s.ImportFlag(), Partitions: 1}.Create(ctx, s.admin, s.log)
	})
	return s.Explain(err)
}

// CheckSame fails if the changelog is no longer the topic that Prepare found.
func (s *Client) CheckSame(ctx context.Context) error {
	t, err := s.lookUp(ctx, s.Changelog.Topic)
	if err == nil && t.ID != kafka.NoID && t.ID != s.Changelog.ID {
		return stream.Fatal(fmt.Errorf(
			"topic %s has been made anew since this host started, as an import does; start the host again", t.Name))
	}
	return err
}

// Recreate is Prepare for an import. It first deletes the changelog and every repartition topic, except those that have
// the right number of partitions and have never been written to.
func (s *Client) Recreate(ctx context.Context, links []string) error {
	names, err := s.ownTopics(ctx, links)
	if err != nil {
		return err
	}
	for _, name := range names {
		t, err := s.lookUp(ctx, name)
		var written int64
		if len(t.Leaders) == s.Tasks {
			written, err = s.written(ctx, name)
		}
		if err == nil && (written > 0 || len(t.Leaders) != s.Tasks) {
			err = s.remove(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	return s.Prepare(ctx, links)
}

// ownTopics includes those of links that no longer exist, or a new link of the same name would read their records.
func (s *Client) ownTopics(ctx context.Context, links []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeout)
	defer cancel()
	all, err := kadm.NewClient(s.admin).ListTopics(ctx)
	names := []string{s.Changelog.Topic}
	for _, name := range all.Names() {
		// The name of another pipeline may start as these do.
		link, ok := strings.CutPrefix(name, s.Repartition(""))
		if ok && (slices.Contains(links, link) ||
			strings.Contains(link, ".") && !strings.Contains(link, "repartition-")) {
			names = append(names, name)
		}
	}
	return names, s.Explain(err)
}

// remove deletes a topic, if it is there, and waits until the cluster says that it is gone.
func (s *Client) remove(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeout)
	defer cancel()
	_, err := kadm.NewClient(s.admin).DeleteTopic(ctx, name)
	if err == nil {
		err = kafka.WhenReady(ctx, func() error {
			if _, err := kafka.Describe(ctx, s.admin, []string{name}, false); err != nil {
				return err
			}
			return kerr.LeaderNotAvailable // so look again
		})
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	return s.Explain(fmt.Errorf("deleting the topic %s: %w", name, err))
}
