package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/state/store"
)

func (s *stateCLI) salvageCommand() *cobra.Command {
	return s.verb("salvage PIPELINE", "Keep all that can be read of a damaged store, and list what is gone",
		func(ctx context.Context, _ []string) error {
			if _, onDisk := s.state.(diskState); !onDisk {
				return usageError("the state is in Kafka, and a host rebuilds a damaged cache by itself")
			}
			switch err := s.state.view(ctx, s.checkSound); {
			case err == nil:
				s.say("the store is sound, and was left as it is")
				return nil
			case !errors.As(err, new(*store.DamageError)) && !errors.As(err, new(unsoundError)):
				return err
			}
			return s.salvage(ctx)
		})
}

func (s *stateCLI) salvage(ctx context.Context) error {
	var gone int64
	salvager := admin.Salvager{Gone: func(format string, args ...any) {
		gone++
		fmt.Fprintln(s.stdout, "gone:", console.Plain(fmt.Sprintf(format, args...)))
	}}
	original, err := store.Disk{}.Salvage(s.dir, func(salvaged store.Store, losses []store.Loss) error {
		return salvager.Mend(ctx, salvaged, losses)
	})
	if err != nil {
		return fmt.Errorf("cannot salvage the store: %w", err)
	}
	outcome := "nothing is gone"
	if gone > 0 {
		outcome = "all but what is listed is there"
	}
	s.say("the store is sound again, and %s; the damaged one is kept as %s, which you may delete", outcome, original)
	return nil
}
