package rig

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
)

// MockKafkaVersion is the max_version with which clients reach StartMockKafka's broker.
const MockKafkaVersion = "2.3"

var mockAddress = regexp.MustCompile(`Mock cluster enabled.*(127\.0\.0\.1:\d+)`)

// StartMockKafka starts librdkafka's mock cluster, which shares no code with franz-go or kfake. It ends with the test.
// It makes topics on first use, with four partitions. BRUME_TEST_LIBRDKAFKA names the library that kcat is to load.
func StartMockKafka(t testing.TB) *Kafka {
	t.Helper()
	library := os.Getenv("BRUME_TEST_LIBRDKAFKA")
	if library == "" {
		// With Debian's 2.0.2, listing several partitions' offsets fails, and so does joining a group.
		Missing(t, "BRUME_TEST_LIBRDKAFKA does not name a librdkafka.so of version 2.14 or later")
	}
	// The mock takes the place of the broker that is named, and runs for as long as kcat waits for input.
	cmd := exec.CommandContext(t.Context(), Need(t, "kcat"),
		"-P", "-b", "127.0.0.1:0", "-t", "unused", "-X", "test.mock.num.brokers=1")
	cmd.Env = append(os.Environ(), "LD_PRELOAD="+library)
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test's context has killed it.
	defer time.AfterFunc(kafkaPatience, func() { _ = cmd.Process.Kill() }).Stop()
	var said string
	for lines := bufio.NewScanner(stderr); lines.Scan(); said += lines.Text() + "\n" {
		if found := mockAddress.FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			capped := []kgo.Opt{kgo.MaxVersions(kversion.FromString(MockKafkaVersion))}
			return &Kafka{Addrs: found[1:], options: KafkaOptions{Client: capped}}
		}
	}
	t.Fatalf("kcat started no mock cluster: %s", said)
	return nil
}
