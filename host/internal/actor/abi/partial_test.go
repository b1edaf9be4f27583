package abi

import (
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func TestAStatelessActorHasNoStateOrTimers(t *testing.T) {
	guest := &fakeGuest{description: encode(t, table{"stateless": true, "values": []string{"a"}})}
	if _, err := Load(guest.start, Config{}); err == nil || !strings.Contains(err.Error(), "declares state") {
		t.Errorf("got %v", err)
	}

	guest.description = encode(t, table{"stateless": true})
	guest.process = func(*fakeGuest, []byte) ([]byte, error) { return wire(effectTimers, 0, 1, int64(5), 0, 1), nil }
	actor, err := Load(guest.start, Config{})
	must.OK(t, err)
	in, err := actor.NewInstance()
	must.OK(t, err)
	wantTrap(t, in.Process(&Call{Keys: []Key{{}}}, new(Effects)), "sets a timer, though", -1)
}

func TestAMergeNeitherEmitsNorChangesAPart(t *testing.T) {
	for want, reply := range map[string][]byte{
		"before stating a cause": wire(effectTimer, 0, 0, int64(0), effectEmit, 0, byte(0), kindNull),
		"key 1 is out of range":  wire(effectValue, 1, 0, ""),
	} {
		call := &Call{Keys: sampleCall().Keys, Parts: sampleCall().Keys}
		wantTrap(t, replying(t, reply).Process(call, new(Effects)), want, -1)
	}
}
