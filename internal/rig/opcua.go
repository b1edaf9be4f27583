package rig

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

//go:embed opcua.py
var opcuaScript string

// AsyncuaVariable names a Python that has the package asyncua.
const AsyncuaVariable = "BRUME_TEST_ASYNCUA"

// OPCUAOptions configure a server. The zero value offers every current policy and none, and admits anyone.
type OPCUAOptions struct {
	// Policies are names of asyncua's SecurityPolicyType.
	Policies []string
	KeyBits  int
	// Password, if set, is that of the user operator. Then only that user, and those of the folder users, are admitted.
	Password string
	// ChecksClients admits only the applications whose certificates are in the folder clients.
	ChecksClients bool
	// Namespaces come before urn:plant, which has the variables, and otherwise the index 2.
	Namespaces []string
	// Setup is Python for Do, to be run before the server listens.
	Setup string
}

// OPCUA is an asyncua server on a loopback port. Its options are read at each Start.
type OPCUA struct {
	OPCUAOptions
	// Dir has its certificate server.der, which it makes if there is none.
	Addr, Dir string

	mu      sync.Mutex
	process *Process
	in      io.Writer
	out     *bufio.Reader
}

// NewOPCUA starts a server with its files in dir, and waits until it listens. The caller kills it.
func NewOPCUA(dir string, options OPCUAOptions) (*OPCUA, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	s := &OPCUA{OPCUAOptions: options, Addr: addr, Dir: dir}
	return s, s.Start()
}

// StartOPCUA starts a server that ends with the test.
func StartOPCUA(t testing.TB, options OPCUAOptions) *OPCUA {
	t.Helper()
	if os.Getenv(AsyncuaVariable) == "" {
		Missing(t, AsyncuaVariable+" does not name a Python with asyncua")
	}
	s := must.Get(NewOPCUA(t.TempDir(), options))(t)
	t.Cleanup(s.Kill)
	return s
}

// Start starts a killed server again, on the same port.
func (s *OPCUA) Start() error {
	options, _ := json.Marshal(s) // It holds only text and numbers.
	cmd := exec.Command(os.Getenv(AsyncuaVariable), "-c", opcuaScript, string(options))
	in, err1 := cmd.StdinPipe()
	out, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	process, err := Start(cmd)
	if err != nil {
		return fmt.Errorf("cannot run the Python that %s names: %w", AsyncuaVariable, err)
	}
	s.process, s.in, s.out = process, in, bufio.NewReader(out)
	_, err = s.answer()
	return err
}

// Kill ends the server at once, as a power cut would.
func (s *OPCUA) Kill() { s.process.Kill() }

// URL returns the address as opc.tcp://host:port.
func (s *OPCUA) URL() string { return "opc.tcp://" + s.Addr }

// Fingerprint returns that of the server's certificate.
func (s *OPCUA) Fingerprint() string {
	der, _ := os.ReadFile(filepath.Join(s.Dir, "server.der")) // It has started, so there is one.
	return fmt.Sprintf("%x", sha256.Sum256(der))
}

// Admit puts a DER certificate into the folder clients or users.
func (s *OPCUA) Admit(folder string, der []byte) error {
	dir := filepath.Join(s.Dir, folder)
	return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, UniqueName("cert")), der, 0o600))
}

// Do runs Python in the server, with the functions of opcua.py, and returns the variable result.
func (s *OPCUA) Do(code string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := json.NewEncoder(s.in).Encode(code); err != nil {
		return "", err
	}
	return s.answer()
}

func (s *OPCUA) answer() (string, error) {
	line, err := s.out.ReadString('\n')
	if err != nil {
		s.Kill()
		return "", fmt.Errorf("the OPC UA server has ended: %s", &s.process.Stderr)
	}
	return strings.TrimSpace(line), nil
}
