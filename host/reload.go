package host

import "context"

// Reload reads a running pipeline's file and modules again, and goes on with them from the
// same state. If they are wrong or don't start, it says why and the old ones run on.
func (p *Pipeline) Reload(ctx context.Context) error { return p.loaded.Reload(ctx) }

// Watch calls changed whenever the pipeline's file or one of its modules has changed, until ctx ends.
func (p *Pipeline) Watch(ctx context.Context, changed func()) { p.loaded.Watch(ctx, changed) }
