package connectortest

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/internal/rig"
)

const (
	// few records fit into any window and one delivery, and many into neither.
	few, many = 5, 2500
	// moment is long enough for a component to do what it should not.
	moment = 100 * time.Millisecond
)

// A Fixture is what the fixtures of inputs and of outputs both fill in.
type Fixture struct {
	*Harness
	// Options are the component's, in YAML. They are read at each start.
	Options string
	// Link lies between the component and the other end. If there is none, NoLink says why.
	Link   *rig.Proxy
	NoLink string
	// NoRefusal says why no record can be refused, if none can.
	NoRefusal string

	declared connector.Capabilities
	// sent counts the records so far, each of which has its number in its payload.
	sent int
	// grace is how long the component has to return from a call that is cancelled, and to end its goroutines.
	grace time.Duration
}

func newFixture(t testing.TB, declared connector.Capabilities) *Fixture {
	return &Fixture{Harness: New(t), Options: "{}", declared: declared, grace: 20 * time.Second}
}

// conformanceTest returns the name, but for its case, that a component's test must have.
// By that name a test of the registry finds out whether each component has one.
func conformanceTest(kind connector.Kind, name string) string {
	return "test" + strings.ReplaceAll(name, "_", "") + string(kind) + "conforms"
}

func checkName(t *testing.T, kind connector.Kind, name string) {
	t.Helper()
	top, _, _ := strings.Cut(t.Name(), "/")
	if want := conformanceTest(kind, name); !strings.EqualFold(top, want) {
		t.Fatalf("the test of the %s %s must be named %s, in any case", name, kind, want)
	}
}

// omitUnless skips a promise that the fixture cannot test, if it says why.
func (f *Fixture) omitUnless(possible bool, reason, field string) {
	f.Helper()
	switch {
	case possible && reason != "":
		f.Fatalf("the fixture can test this, so it must not set %s", field)
	case reason != "":
		f.Skip(reason)
	case !possible:
		f.Fatalf("the fixture cannot test this; let it, or say why not in %s", field)
	}
}

func payloadOf(number int) string { return fmt.Sprintf(`{"n":%d}`, number) }

// next returns the payloads of n more records.
func (f *Fixture) next(n int) (payloads []string) {
	for range n {
		payloads, f.sent = append(payloads, payloadOf(f.sent)), f.sent+1
	}
	return payloads
}

// verify requires that every record has arrived, and for the first time in its turn. Only a guarantee below exactly
// once allows repeats. The promises give a best-effort component no cause to lose any.
func (f *Fixture) verify(arrived []string, guarantee connector.Guarantee) {
	f.Helper()
	seen := map[string]bool{}
	for _, payload := range arrived {
		switch due := payloadOf(len(seen)); {
		case payload == due:
			seen[payload] = true
		case !seen[payload]:
			f.Fatalf("lost or out of order: got %.100q where %s was due", payload, due)
		case guarantee == connector.ExactlyOnce:
			f.Fatalf("repeated: got %s again where %s was due", payload, due)
		}
	}
	if len(seen) != f.sent {
		f.Fatalf("lost: %d of %d records arrived", len(seen), f.sent)
	}
}

// briefly makes a call whose context soon ends, and requires that it then returns.
func (f *Fixture) briefly(what string, call func(context.Context) error) error {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Ctx, moment)
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- call(ctx) }()
	select {
	case err := <-result:
		return err
	case <-time.After(moment + f.grace):
		f.Fatalf("%s has not returned, though its context has ended", what)
		return nil
	}
}

// crash closes a component so that the other end hears nothing more from it.
func (f *Fixture) crash(closeComponent func(context.Context) error) {
	f.Helper()
	if f.Link != nil {
		f.Link.Refuse()
		defer f.Link.Resume()
	}
	_ = f.briefly("Close", closeComponent) // It may well complain of the link.
}

// withoutLeaks requires that every goroutine started within test ends. Goroutines inherit profiler labels, which tell
// the component's from those of the fixture's servers and of other tests, while those still run.
func (f *Fixture) withoutLeaks(test func()) {
	f.Helper()
	id := newID()
	pprof.Do(f.Ctx, pprof.Labels("connectortest", id), func(context.Context) { test() })
	for deadline := time.Now().Add(f.grace); ; time.Sleep(retryPause) {
		var profile, left strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // A Builder takes everything.
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			if strings.Contains(stack, id) {
				left.WriteString(stack + "\n")
			}
		}
		if left.Len() == 0 {
			return
		}
		if time.Now().After(deadline) {
			f.Fatalf("goroutines are left after Close:\n%s", &left)
		}
	}
}
