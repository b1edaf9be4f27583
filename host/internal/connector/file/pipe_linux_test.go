package file

import (
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brume-edge/brume/internal/must"
)

func TestAPipeIsPolledWithoutChangingItForOthers(t *testing.T) {
	var ends [2]int
	must.OK(t, unix.Pipe2(ends[:], unix.O_CLOEXEC))
	shared, writer := os.NewFile(uintptr(ends[0]), "in"), os.NewFile(uintptr(ends[1]), "out")
	defer shared.Close()
	must.Get(writer.WriteString("before "))(t)
	polled := reopenPolled(shared)
	defer polled.Close()
	must.OK(t, polled.SetReadDeadline(time.Time{})) // It fails for a file that is not polled.
	must.Equal(t, must.Get(unix.FcntlInt(uintptr(ends[0]), unix.F_GETFL, 0))(t)&unix.O_NONBLOCK, 0)
	go func() {
		defer writer.Close()
		_, _ = writer.WriteString("after") // The reader tells.
	}()
	must.Equal(t, string(must.Get(io.ReadAll(polled))(t)), "before after")

	// A file that was opened again would be read from its start.
	plain := must.Get(os.Open("pipe.go"))(t)
	defer plain.Close()
	must.Equal(t, reopenPolled(plain), nil)
}
