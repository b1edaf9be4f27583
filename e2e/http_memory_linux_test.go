package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"sync"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestManyLargeRequestsAtOnceTakeLittleMemory(t *testing.T) {
	const senders, size, allowed = 16, 40 << 20, 256 << 20
	s := newSite(t)
	addr, err := rig.FreeAddr()
	s.must(err)
	s.write("p.toml", fmt.Sprintf("[input.web]\nhttp_server = { address = %q, timeout = \"2m\" }\n[output.out]\n"+
		"from = [\"web\"]\ndrop = {}\n", addr))
	p := s.start("run", "p.toml")
	p.until("it listen", func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	var sending sync.WaitGroup
	for range senders {
		sending.Go(func() { // With no length given, the body is chunked.
			response, err := http.Post("http://"+addr+"/post", "text/plain", io.LimitReader(zeros{}, size))
			if err != nil {
				t.Error(err)
			} else if response.Body.Close(); response.StatusCode != http.StatusRequestEntityTooLarge {
				t.Errorf("got %s", response.Status)
			}
		})
	}
	sending.Wait()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))
	s.must(err)
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	s.must(err)
	if t.Logf("the peak was %d MiB", peak>>10); peak > allowed>>10 && os.Getenv("BRUME_RACE") == "" {
		t.Errorf("that is more than %d MiB", allowed>>20)
	}
	p.stop()
}
