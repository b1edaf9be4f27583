package bus

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// A wire is a serial line in a synctest bubble. Each request on it goes to serve, one at a time for each unit.
type wire struct {
	net.Conn
	far    net.Conn
	queues [256]chan []byte
}

func (w *wire) Write(frame []byte) (int, error) {
	if queue := w.queues[frame[0]]; queue != nil {
		queue <- bytes.Clone(frame)
	}
	return len(frame), nil
}

func (w *wire) device(t *testing.T, unit byte, serve func(frame []byte) []byte) *Device {
	d := NewDevice(Address{RTU: true, Port: t.Name()}, unit, time.Second)
	d.line.conn = w
	if serve != nil {
		queue, done := make(chan []byte, 1000), make(chan struct{})
		w.queues[unit] = queue
		go func() {
			defer close(done)
			for frame := range queue {
				if answer := serve(frame); answer != nil {
					_, _ = w.far.Write(answer)
				}
			}
		}()
		t.Cleanup(func() { close(queue); w.Close(); <-done })
	}
	t.Cleanup(d.Close)
	return d
}

func newWire() *wire {
	near, far := net.Pipe()
	return &wire{Conn: near, far: far}
}

func sealed(frame ...byte) []byte { return binary.LittleEndian.AppendUint16(frame, checksum(frame)) }

// answer is that of a device whose registers hold their own addresses, and that has one of three ways with an echo.
func answer(frame []byte, echo string) []byte {
	switch {
	case frame[1] != echoFunction:
		return sealed(frame[0], frame[1], 2, frame[2], frame[3])
	case echo == "returned":
		return frame
	case echo == "refused":
		return sealed(frame[0], echoFunction|exceptionFlag, 1)
	}
	return nil
}

// readOne reads a register, and fails the test if it gets another's value.
func readOne(ctx context.Context, t *testing.T, d *Device, address int) error {
	return d.Poll(ctx, func(read ReadFunc) error {
		data, err := read(Span{Holding, address, 1})
		if err == nil && int(binary.BigEndian.Uint16(data)) != address {
			t.Errorf("register %d got the answer %x", address, data)
		}
		return err
	})
}

func TestALateAnswerIsNeverTakenForAnother(t *testing.T) {
	for _, echo := range []string{"returned", "refused", "ignored"} {
		for _, slowAnswers := range []int{1, 2, 10} {
			for delay := 1100 * time.Millisecond; delay < time.Minute; delay += delay / 7 {
				// One delay may have any length. Several in a row are seen through up to maxQuiet.
				if slowAnswers > 1 && delay >= maxQuiet*time.Second {
					continue
				}
				synctest.Test(t, func(t *testing.T) {
					served := 0
					d := newWire().device(t, 1, func(frame []byte) []byte {
						reply := answer(frame, echo)
						if reply != nil {
							if served++; served > 1 && served <= 1+slowAnswers {
								time.Sleep(delay)
							}
						}
						time.Sleep(20 * time.Millisecond)
						return reply
					})
					for address, good := 0, 0; good < 5; address++ {
						if readOne(t.Context(), t, d, address) == nil {
							good++
						} else if time.Sleep(50 * time.Millisecond); address > 20_000 {
							t.Fatal("it never recovered")
						}
					}
					if t.Failed() {
						t.Fatalf("with echoes %s, and %d answers after %s", echo, slowAnswers, delay)
					}
				})
			}
		}
	}
}

func TestAnotherUnitsAnswerNoiseAndTheAdaptersEchoArePassedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dead := false
		d := newWire().device(t, 1, func(frame []byte) []byte {
			if dead {
				return frame
			}
			return slices.Concat(frame, []byte{0, 3, 0xff}, sealed(2, 3, 2, 9, 9), answer(frame, "returned"))
		})
		for _, address := range []int{0, 0x200, 0x300} {
			must.OK(t, readOne(t.Context(), t, d, address))
		}
		dead = true
		for range 3 {
			must.Fail(t, readOne(t.Context(), t, d, 1), "no answer within 1s")
			must.Equal(t, len(d.line.rtu.outOfStep), 1)
			must.Equal(t, d.line.rtu.outOfStep[1].first, time.Time{})
		}
	})
}

func TestDeadUnitsLeaveTheLineToTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		alive := w.device(t, 1, func(frame []byte) []byte {
			time.Sleep(100 * time.Millisecond)
			return answer(frame, "returned")
		})
		var dead sync.WaitGroup
		for unit := range byte(10) {
			d := w.device(t, 2+unit, nil)
			dead.Go(func() {
				tries := 0
				for ; ctx.Err() == nil; tries++ {
					_ = readOne(ctx, t, d, 0)
				}
				if tries < 5 {
					t.Errorf("a dead unit was tried only %d times", tries)
				}
			})
		}
		polls := 0
		for ; readOne(ctx, t, alive, polls) == nil; polls++ {
		}
		if dead.Wait(); polls < 5000 {
			t.Errorf("the live unit had %d polls of a possible 6000", polls)
		}
	})
}

func TestASerialPortHasOneClient(t *testing.T) {
	port, _, _ := rig.StartSerialLine(t, t.TempDir())
	s := must.Get(parseSettings(""))(t)
	first := must.Get(openPort(port, s))(t)
	_, err := openPort(port, s)
	must.Fail(t, err, "another program has the port")
	must.OK(t, first.Close())
	must.OK(t, must.Get(openPort(port, s))(t).Close())

	file := t.TempDir() + "/file"
	must.OK(t, os.WriteFile(file, nil, 0o600))
	_, err = openPort(file, s)
	must.Fail(t, err, "not a serial port")
}

func exchangeWith(stream []byte) ([]byte, error) {
	span := Span{Holding, 0, 1}
	answer, err := new(tcpState).exchange(struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(stream), io.Discard}, 7, span.request())
	if err != nil {
		return nil, err
	}
	return span.values(answer)
}

const tcpAnswer = "\x00\x01\x00\x00\x00\x05\x07\x03\x02ok"

func TestOnlyTheTransactionsOwnAnswerCounts(t *testing.T) {
	const earlier, otherUnit = "\x00\x00\x00\x00\x00\x05\x07\x03\x02no", "\x00\x01\x00\x00\x00\x05\x08\x03\x02no"
	must.Equal(t, string(must.Get(exchangeWith([]byte(earlier+otherUnit+tcpAnswer)))(t)), "ok")
	for stream, want := range map[string]error{
		"HTTP/1.1 400 Bad Request":                 errNotModbus,
		"\x00\x01\x00\x00\x00\x05\x07\x04\x02no":   ErrNoAnswer,
		"\x00\x01\x00\x00\x00\x06\x07\x03\x03long": ErrNoAnswer,
		"\x00\x01\x00\x00\x00\x03\x07\x83\x0b":     ErrNoAnswer,
		"\x00\x01\x00\x00\x00\x03\x07\x83\x02":     IllegalAddress,
	} {
		if _, err := exchangeWith([]byte(stream)); !errors.Is(err, want) {
			t.Errorf("%q gave %v, not %v", stream, err, want)
		}
	}
}

func FuzzAnswers(f *testing.F) {
	f.Add([]byte(tcpAnswer))
	f.Add(slices.Concat([]byte{0}, sealed(1, 3, 2, 0, 7), sealed(1, 0x83, 2)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if values, err := exchangeWith(data); err == nil && len(values) != 2 {
			t.Fatalf("one register is %x", values)
		}
		sent := rtuFrame(1, Span{Holding, 0, 1}.request())
		for {
			frame, rest := cutFrame(data, sent, []byte{1, 3, 2})
			if frame == nil && len(rest) <= maxRTUFrame {
				return
			}
			if len(frame) < 5 || checksum(frame) != 0 || len(frame)+len(rest) > len(data) {
				t.Fatalf("%x was cut into %x and %x", data, frame, rest)
			}
			data = rest
		}
	})
}
