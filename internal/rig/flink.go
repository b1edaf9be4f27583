package rig

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

// FlinkVariable names the folder of Apache Flink, which has its jars in lib.
const FlinkVariable = "BRUME_TEST_FLINK"

// FlinkSlots is the number of slots in a cluster.
const FlinkSlots = 4

// Without Flink's start scripts, every share of a task manager's memory must be given.
const flinkConfig = `
rest.address: 127.0.0.1
rest.bind-address: 127.0.0.1
rest.port: %[1]s
jobmanager.rpc.address: 127.0.0.1
jobmanager.bind-host: 127.0.0.1
jobmanager.rpc.port: %[2]s
jobmanager.scheduler: adaptive
jobmanager.adaptive-scheduler.executing.cooldown-after-rescaling: 0s
taskmanager.host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
taskmanager.numberOfTaskSlots: %[3]d
taskmanager.cpu.cores: 1
taskmanager.memory.task.heap.size: 64m
taskmanager.memory.task.off-heap.size: 0m
taskmanager.memory.framework.heap.size: 64m
taskmanager.memory.framework.off-heap.size: 64m
taskmanager.memory.managed.size: 0m
taskmanager.memory.network.min: 16m
taskmanager.memory.network.max: 16m
taskmanager.memory.jvm-metaspace.size: 128m
taskmanager.memory.jvm-overhead.min: 64m
taskmanager.memory.jvm-overhead.max: 64m
slot.idle.timeout: 1s
pekko.ask.timeout: 2min
`

// Flink is a real cluster on loopback ports: a job manager with the adaptive scheduler, and one task manager.
type Flink struct {
	URL string

	t              testing.TB
	dir, classPath string
}

// StartFlink starts a cluster that ends with the test. It does not wait for it: Submit does.
// As a cluster is slow to start, the test is skipped without FlinkVariable, even if CI=true.
func StartFlink(t testing.TB) *Flink {
	t.Helper()
	home := os.Getenv(FlinkVariable)
	if home == "" {
		t.Skip(FlinkVariable + " is not set; run bash .ci/run flink")
	}
	rest, rpc := must.Get(FreeAddr())(t), must.Get(FreeAddr())(t)
	f := &Flink{URL: "http://" + rest, t: t, dir: t.TempDir(), classPath: filepath.Join(home, "lib", "*")}
	_, restPort, _ := net.SplitHostPort(rest)
	_, rpcPort, _ := net.SplitHostPort(rpc)
	config := fmt.Appendf(nil, flinkConfig, restPort, rpcPort, FlinkSlots)
	must.OK(t, os.WriteFile(filepath.Join(f.dir, "config.yaml"), config, 0o600))
	for _, class := range []string{"entrypoint.StandaloneSessionClusterEntrypoint", "taskexecutor.TaskManagerRunner"} {
		p := must.Get(Start(f.java("org.apache.flink.runtime."+class, "--configDir", f.dir)))(t)
		t.Cleanup(func() {
			if p.Kill(); t.Failed() {
				t.Logf("%s:\n%.4000s%.4000s", class, &p.Stdout, &p.Stderr)
			}
		})
	}
	return f
}

func (f *Flink) java(args ...string) *exec.Cmd {
	cmd := exec.Command("java", append([]string{
		"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.io.tmpdir=" + f.dir,
		"--add-opens=java.base/java.util=ALL-UNNAMED", "-cp", f.classPath,
	}, args...)...)
	cmd.Env = append(os.Environ(), "FLINK_CONF_DIR="+f.dir)
	return cmd
}

func (f *Flink) run(cmd *exec.Cmd) string {
	f.t.Helper()
	p := must.Get(Start(cmd))(f.t)
	if status, err := p.Wait(); status != 0 {
		f.t.Fatalf("%s: exit status %d (%v)\n%s%s", cmd, status, err, &p.Stdout, &p.Stderr)
	}
	return p.Stdout.String()
}

// Compile makes a jar from one Java file, whose class is the main one, and returns its path.
func (f *Flink) Compile(source string) string {
	f.t.Helper()
	class := strings.TrimSuffix(filepath.Base(source), ".java")
	classes, jar := filepath.Join(f.dir, class), filepath.Join(f.dir, class+".jar")
	f.run(exec.Command("javac", "-J-Xmx256m", "-proc:none", "-cp", f.classPath, "-d", classes, source))
	f.run(exec.Command("jar", "cfe", jar, class, "-C", classes, "."))
	return jar
}

// Submit does what `flink run -d` does with these arguments, and returns the job's ID.
func (f *Flink) Submit(args ...string) string {
	f.t.Helper()
	f.Await("/overview", `"taskmanagers":1`)
	said := f.run(f.java(append([]string{"org.apache.flink.client.cli.CliFrontend", "run", "-d"}, args...)...))
	_, id, _ := strings.Cut(said, "JobID ")
	return strings.TrimSpace(id)
}

// Get returns the answer to a path of the REST API, or else what went wrong.
func (f *Flink) Get(path string) string {
	answer, err := (&http.Client{Timeout: Patience}).Get(f.URL + path)
	if err != nil {
		return err.Error()
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(answer.Body) // A part of it is only less likely to match.
	return string(text)
}

// Await waits until the answer to a path has a text.
func (f *Flink) Await(path, text string) {
	f.t.Helper()
	if !Until(func() bool { return strings.Contains(f.Get(path), text) }) {
		f.t.Fatalf("%s never had %s: %s", path, text, f.Get(path))
	}
}
