package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

// A mosquitto is a broker with its own command-line clients. Pipelines find it as ${MQTT}.
type mosquitto struct {
	*rig.Mosquitto
	site *site
}

func (s *site) mosquitto(options rig.MosquittoOptions) mosquitto {
	s.t.Helper()
	for _, kind := range []string{"error", "warning", "notice", "information", "subscribe"} {
		options.Config = append(options.Config, "log_type "+kind)
	}
	options.Config = append(options.Config, "max_queued_messages 100000")
	m := mosquitto{rig.StartMosquitto(s.t, options), s}
	s.setenv("MQTT", m.URL())
	return m
}

func (m mosquitto) client(program, stdin string, args ...string) *process {
	m.site.t.Helper()
	cmd := m.site.command(rig.Need(m.site.t, program),
		append([]string{"-h", "127.0.0.1", "-p", m.Port(), "-q", "1"}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return m.site.launch(cmd)
}

// pub publishes a message for each line, and waits until the broker has them.
func (m mosquitto) pub(topic string, messages []string, args ...string) {
	m.site.t.Helper()
	if len(messages) == 1 { // -l takes a tenth of a second longer.
		m.client("mosquitto_pub", messages[0], append(args, "-t", topic, "-s")...).exits(0)
		return
	}
	m.client("mosquitto_pub", asLines(messages), append(args, "-t", topic, "-l")...).exits(0)
}

// sub starts a subscriber, which prints what it gets.
func (m mosquitto) sub(filter string, args ...string) *process {
	m.site.t.Helper()
	return m.subscribed(filter, func() *process { return m.client("mosquitto_sub", "", append(args, "-t", filter)...) })
}

// start starts brume, and waits until it has subscribed.
func (m mosquitto) start(filter string, args ...string) *process {
	m.site.t.Helper()
	return m.subscribed(filter, func() *process { return m.site.start(args...) })
}

func (m mosquitto) subscribed(filter string, start func() *process) *process {
	m.site.t.Helper()
	count := func() int { return strings.Count(m.Log(), " 1 "+filter+"\n") }
	before := count()
	p := start()
	p.until("a subscription to "+filter, func() bool { return count() > before })
	return p
}

// kcat runs kcat to its end, and returns the lines that it printed.
func (s *site) kcat(k *rig.Kafka, stdin string, args ...string) []string {
	s.t.Helper()
	cmd := s.command(rig.Need(s.t, "kcat"),
		append([]string{"-b", k.Seeds(), "-q", "-X", "fetch.wait.max.ms=20"}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return lines(s.launch(cmd).exits(0).Stdout.String())
}

// shipped copies a file of pipelines/ into the site, with the modules that it names.
func (s *site) shipped(name string, modules ...string) {
	s.t.Helper()
	text, err := os.ReadFile(filepath.Join(root, "pipelines", name))
	s.must(err)
	s.write(name, string(text))
	for _, name := range modules {
		s.must(os.Symlink(module(s.t, "plugins/"+name), s.path(name+".wasm")))
	}
}

// printed waits for at least n lines of standard output, and returns all that there are.
func (p *process) printed(n int) []string {
	p.t.Helper()
	p.until(fmt.Sprint(n, " lines of output"), func() bool { return strings.Count(p.Stdout.String(), "\n") >= n })
	return lines(p.Stdout.String())
}

// streams waits until standard output is exactly these lines.
func (p *process) streams(want ...string) *process {
	p.t.Helper()
	p.printed(len(want))
	return p.prints(want...)
}

// neverSaid checks that standard error has none of the texts.
func (p *process) neverSaid(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		if strings.Contains(p.Stderr.String(), text) {
			p.fatalf("it said %q", text)
		}
	}
	return p
}

// series fills each number from first to last into a format.
func series(format string, first, last int) (all []string) {
	for n := first; n <= last; n++ {
		all = append(all, fmt.Sprintf(format, n))
	}
	return all
}

func asLines(all []string) string { return strings.Join(all, "\n") + "\n" }

func sameLines(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %d lines\n%.3000s\nwant %d\n%.3000s", len(got), asLines(got), len(want), asLines(want))
	}
}

// A reject is a record of an errors port.
type reject struct{ Node, Error, Origin, Payload string }

func (s *site) rejects(name string) (all []reject) {
	s.t.Helper()
	for _, line := range lines(s.read(name)) {
		var r reject
		s.must(json.Unmarshal([]byte(line), &r))
		all = append(all, r)
	}
	return all
}
