package pack

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// mark is in every Brume binary, once. After its name come the newest format that
// the binary reads, and a flag that packing sets. So a file that has lost its
// end still knows that it was packed.
var mark = [...]byte{0xb7, 'b', 'r', 'u', 'm', 'e', 0xc4, 'h', 'o', 's', 't', 0x9e, 'm', 'a', 'r', 'k', version, 0}

const (
	markVersion = len(mark) - 2
	markFlag    = len(mark) - 1

	// maxHost bounds the bytes of a binary, before packing.
	maxHost = 512 << 20
)

// Marked reports whether the running executable was made by `brume pack`.
func Marked() bool { return mark[markFlag] != 0 }

// IsExecutable reports whether a file that begins so is a program, as a packed file is.
func IsExecutable(start []byte) bool { return bytes.HasPrefix(start, []byte(elf.ELFMAG)) }

// A Binary is a Brume binary to pack onto.
type Binary struct {
	// Arch is the processor that it runs on.
	Arch   string
	binary []byte
}

var errNotBrume = errors.New(
	"it is not a Brume binary for Linux; take `brume` from a release's archive, and name it with --host")

// ReadHost reads a Brume binary. If that is packed, its pipeline is left out.
func ReadHost(path string) (*Binary, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	binary, err := io.ReadAll(io.LimitReader(f, maxHost+MaxPayload))
	if err != nil {
		return nil, err
	}
	return newHost(binary)
}

func newHost(binary []byte) (*Binary, error) {
	at := bytes.Index(binary, mark[:markVersion])
	if !IsExecutable(binary) || at < 0 || at+len(mark) > len(binary) {
		return nil, errNotBrume
	}
	found := binary[at:]
	if found[markFlag] != 0 {
		_, size, err := verify(bytes.NewReader(binary), int64(len(binary)))
		if err != nil {
			return nil, err
		}
		binary = binary[:size]
	}
	if found[markVersion] < version {
		return nil, fmt.Errorf("it is an older Brume, which can't read format %d; use one of this version", version)
	}
	program, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil || slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool {
		return p.Off+p.Filesz > uint64(len(binary))
	}) {
		return nil, errors.New("it is cut short; copy it again")
	}
	found[markFlag] = 1
	return &Binary{Arch: archName(program.Machine), binary: binary}, nil
}

func archName(machine elf.Machine) string {
	switch machine {
	case elf.EM_X86_64:
		return "amd64"
	case elf.EM_AARCH64:
		return "arm64"
	case elf.EM_ARM:
		return "32-bit ARM"
	default:
		return machine.String()
	}
}
