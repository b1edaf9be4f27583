package link

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/brume-edge/brume/host/internal/cluster/mesh/certs"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A member's Receive blocks until the test takes the frame.
type member struct {
	*Link
	got chan frame
}

// site starts members under one authority. None has peers yet.
func site(t *testing.T, names ...string) []*member {
	dir := t.TempDir()
	must.Get(certs.Make(dir, names...))(t)
	var members []*member
	for _, name := range names {
		n := &member{got: make(chan frame)}
		n.Link = must.Get(Listen(Options{
			Identity: must.Get(certs.Load(dir, name))(t), Listen: "127.0.0.1:0", Timeout: 500 * time.Millisecond,
			Log: slog.New(slog.DiscardHandler),
			Receive: func(_ string, kind byte, payload []byte) {
				select {
				case n.got <- frame{kind, payload}:
				case <-t.Context().Done():
				}
			},
		}))(t)
		t.Cleanup(n.Close)
		members = append(members, n)
	}
	return members
}

func join(t *testing.T, members ...*member) {
	addresses := map[string]string{}
	for _, n := range members {
		addresses[n.Name()] = n.Addr()
	}
	for _, n := range members {
		n.SetMembers(addresses)
	}
	for _, n := range members {
		await(t, "all are in reach", func() bool { return n.Peers()[len(members)-2].Reachable })
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	if !rig.Until(done) {
		t.Fatal("gave up waiting until " + what)
	}
}

func TestFramesArriveInOrder(t *testing.T) {
	t.Parallel()
	n := site(t, "a", "b")
	join(t, n...)
	payload := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, i*i*5) }
	for i := range 100 {
		if !n[0].Send("b", byte(i), payload(i)) {
			t.Fatal("dropped frame", i)
		}
	}
	for i := range 100 {
		if f := <-n[1].got; f.kind != byte(i) || !bytes.Equal(f.payload, payload(i)) {
			t.Fatalf("frame %d has kind %d and %d bytes", i, f.kind, len(f.payload))
		}
	}
	if n[0].Send("z", 0, nil) || n[0].Send("b", 0, make([]byte, MaxPayload+1)) {
		t.Error("took a frame that cannot be sent")
	}
}

func TestAFullQueueDropsWhilePingsGoOn(t *testing.T) {
	t.Parallel()
	n := site(t, "a", "b")
	join(t, n...)
	block, queued := make([]byte, 1<<20), 0
	for n[0].Send("b", 1, block) {
		if queued++; queued > 200 {
			t.Fatal("the queue has no bound")
		}
	}
	full := time.Now()
	await(t, "a ping is answered", func() bool { return n[0].Peers()[0].Heard.After(full.Add(200 * time.Millisecond)) })
	for range queued {
		<-n[1].got
	}
	await(t, "the queue has room", func() bool { return n[0].Send("b", 2, nil) })
	if f := <-n[1].got; f.kind != 2 || n[0].Peers()[0].Dropped == 0 {
		t.Errorf("got a frame of kind %d, with %+v", f.kind, n[0].Peers())
	}
}

func TestPeersAreOrderedMissedAndFoundAgain(t *testing.T) {
	t.Parallel()
	n := site(t, "a", "far", "near")
	a, proxy := n[0], rig.StartProxy(t, n[1].Addr())
	proxy.SetDistance(rig.Distance{
		Delay: 50 * time.Millisecond, Far: func([]byte) (up, down io.Writer) { return io.Discard, io.Discard },
	})
	a.opts.Addresses = map[string]string{"far": proxy.Addr}
	join(t, n...)
	await(t, "the nearer comes first", func() bool {
		p := a.Peers()
		return p[0].Name == "near" && p[1].RoundTrip >= 100*time.Millisecond
	})

	for _, fault := range []func(){proxy.Stall, proxy.Refuse} {
		changed := a.Changed()
		fault()
		<-changed
		await(t, "the peer is missed", func() bool {
			p := a.Peers()[1]
			return p.Name == "far" && !p.Reachable && p.Err != nil
		})
		proxy.Resume()
		await(t, "the peer is back", func() bool { return a.Reachable("far") && a.Send("far", 1, nil) })
		<-n[1].got
	}
}

func TestAStreamEndsWithItsMember(t *testing.T) {
	t.Parallel()
	n := site(t, "a", "b")
	join(t, n...)
	if _, err := n[0].Dial(t.Context(), "b", Snapshot); err == nil {
		t.Error("opened a stream that nobody serves")
	}
	n[1].Handle(Snapshot, func(from string, conn net.Conn) {
		_, _ = io.Copy(conn, io.MultiReader(strings.NewReader(from), conn))
	})
	conn, caller := must.Get(n[0].Dial(t.Context(), "b", Snapshot))(t), make([]byte, 1)
	defer conn.Close()
	if _, err := conn.Read(caller); err != nil || string(caller) != "a" {
		t.Fatalf("the handler was called by %q, %v", caller, err)
	}
	n[1].SetMembers(nil)
	if _, err := conn.Read(caller); err == nil {
		t.Error("the stream outlived the membership")
	}
	await(t, "a is refused", func() bool { return errors.Is(n[0].Peers()[0].Err, ErrRefused) })
}

func TestOnlyMembersGetAnything(t *testing.T) {
	t.Parallel()
	n, foreign := site(t, "a", "b", "outsider"), site(t, "b")[0]
	a := n[0]
	join(t, a, n[1])
	a.Handle(Snapshot, func(_ string, conn net.Conn) { _, _ = conn.Write([]byte("secret")) })
	// These clients take any server, so that only a's checks count.
	trusting := func(n *member) *tls.Config {
		c := n.opts.Identity.Client("a")
		c.VerifyConnection = nil
		return c
	}
	anonymous, old := trusting(n[1]), trusting(n[1])
	anonymous.Certificates, old.MinVersion, old.MaxVersion = nil, tls.VersionTLS12, tls.VersionTLS12
	for who, config := range map[string]*tls.Config{
		"a member": trusting(n[1]), "no member": trusting(n[2]), "another site": trusting(foreign),
		"no certificate": anonymous, "TLS 1.2": old,
	} {
		conn := tls.Client(must.Get(net.Dial("tcp", a.Addr()))(t), config)
		_ = WriteFrame(conn, byte(Snapshot), nil)
		got, _ := io.ReadAll(conn)
		conn.Close()
		if len(got) > 0 != (who == "a member") {
			t.Errorf("%s got %q", who, got)
		}
	}

	// Nor is anything sent to a process that answers at a member's address under another name.
	n[2].SetMembers(map[string]string{"a": a.Addr()})
	a.SetMembers(map[string]string{"b": n[2].Addr()})
	if _, err := a.Dial(t.Context(), "b", Snapshot); err == nil ||
		!strings.Contains(err.Error(), `that of "outsider", not of "b"`) {
		t.Errorf("dialling the wrong node gave %v", err)
	}
}

func TestSilentConnectionsKeepNobodyOut(t *testing.T) {
	t.Parallel()
	n := site(t, "a", "b")
	for range maxHandshakes + 20 {
		defer must.Get(net.Dial("tcp", n[0].Addr()))(t).Close()
	}
	join(t, n...)
	n[0].mu.Lock()
	defer n[0].mu.Unlock()
	if len(n[0].handshakes) > maxHandshakes {
		t.Errorf("%d handshakes are under way", len(n[0].handshakes))
	}
}
