package rig

import (
	_ "embed"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

//go:embed modbus_server.py
var pymodbusScript string

// ModbusOptions say what a server holds, and where it answers.
type ModbusOptions struct {
	// Addr is a host:port, at which RTU chooses serial frames. Otherwise Port is a serial port.
	Addr, Port string
	RTU        bool
	// Values are all that there is. Any other address is illegal.
	Values []ModbusValue
}

// A ModbusValue is laid out by pymodbus. By default it is a 16-bit number in a holding register of unit 1.
type ModbusValue struct {
	Unit, Address int
	// Type is "bit", or one of pymodbus's such as "32bit_float" or "string". Order is ABCD, CDAB, BADC or DCBA.
	Table, Type, Order string
	Value              string
}

// StartModbus starts a pymodbus server that ends with the test.
func StartModbus(t testing.TB, options ModbusOptions) *Process {
	t.Helper()
	// Debian's packages are for its own Python, which need not be the first on the PATH.
	cmd := exec.Command(Need(t, "/usr/bin/python3"), "-c", pymodbusScript)
	stdin := must.Get(cmd.StdinPipe())(t)
	p := must.Get(Start(cmd))(t)
	t.Cleanup(p.Kill)
	_ = json.NewEncoder(stdin).Encode(options) // If it has ended, its output says why.
	ready := func() bool { return strings.Contains(p.Stdout.String(), "ready") }
	Until(func() bool { return ready() || ended(p) })
	if strings.Contains(p.Stderr.String(), "ModuleNotFoundError") {
		Missing(t, "python3-pymodbus or python3-serial-asyncio is not installed")
	} else if !ready() {
		t.Fatalf("pymodbus did not start: %s", &p.Stderr)
	}
	return p
}

func ended(p *Process) bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

// StartSerialLine joins two pseudo-terminals, and returns their paths in dir. They go when the process does.
func StartSerialLine(t testing.TB, dir string) (a, b string, p *Process) {
	t.Helper()
	a, b = filepath.Join(dir, "ttyA"), filepath.Join(dir, "ttyB")
	p = must.Get(Start(exec.Command(Need(t, "socat"), "pty,raw,echo=0,link="+a, "pty,raw,echo=0,link="+b)))(t)
	t.Cleanup(p.Kill)
	if !Until(func() bool { _, err := os.Stat(b); return err == nil }) {
		t.Fatalf("socat did not start: %s", &p.Stderr)
	}
	return a, b, p
}
