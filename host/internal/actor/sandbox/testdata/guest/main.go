//go:build wasip1

// This guest does what the word at the start of its message says.
package main

import (
	"bytes"
	"encoding/binary"
	"os"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

var (
	message, reply []byte
	hoard          [][]byte
)

func main() {}

//go:wasmexport brume_abi_1
func version() {}

//go:wasmexport brume_buffer
func buffer(length uint32) unsafe.Pointer {
	message = make([]byte, length)
	return unsafe.Pointer(unsafe.SliceData(message))
}

//go:wasmexport brume_configure
func configure(uint32) unsafe.Pointer { return answer(message) }

//go:wasmexport brume_process
func process(uint32) unsafe.Pointer {
	binary.LittleEndian.PutUint32(message[24:], 7)
	return answer(obey(string(bytes.TrimRight(message[:24], "\x00"))))
}

func answer(text []byte) unsafe.Pointer {
	reply = append(binary.LittleEndian.AppendUint32(reply[:0], uint32(len(text))), text...)
	return unsafe.Pointer(&reply[0])
}

func obey(word string) []byte {
	switch word {
	case "spin":
		for {
		}
	case "sleep":
		time.Sleep(time.Hour)
	case "nap":
		began := time.Now()
		time.Sleep(2 * time.Millisecond)
		return strconv.AppendBool(nil, time.Since(began) >= 2*time.Millisecond && began.Year() > 2024)
	case "panic":
		new(press).stroke(len(word))
	case "exit":
		os.Exit(3)
	case "hoard":
		for {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "recurse":
		descend(-1)
	case "deep":
		return strconv.AppendInt(nil, int64(descend(1500)), 10)
	case "deeper":
		return strconv.AppendInt(nil, int64(descend(20000)), 10)
	case "print":
		os.Stdout.WriteString("one\ntw")
		os.Stdout.WriteString("o\n")
		os.Stderr.WriteString("three\n")
	case "look":
		_, err := os.ReadDir("/")
		_, accept := syscall.Write(3, message)
		n, _ := os.Stdin.Read(message)
		return strconv.AppendBool(nil, err == nil || accept == nil || n+len(os.Args)+len(os.Environ()) > 0)
	}
	return []byte(word)
}

type press struct{ dies []int }

//go:noinline
func (p *press) stroke(die int) { p.dies[die]++ }

func descend(n int) int {
	if n == 0 {
		return 0
	}
	return 1 + descend(n-1)
}
