// Command scan is the limit for change detection from a file: native code that validates and stores nothing.
package main

import (
	"bufio"
	"log"
	"os"

	"github.com/brume-edge/brume/bench/internal/bare"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: scan FILE")
	}
	file, err := os.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	lines, out, detector := bufio.NewScanner(file), bufio.NewWriter(os.Stdout), bare.Detector{}
	lines.Buffer(make([]byte, 256<<10), 0)
	for lines.Scan() {
		if result := detector.Change(lines.Bytes()); result != nil {
			_, _ = out.Write(append(result, '\n')) // Flush repeats an error.
		}
	}
	if err := lines.Err(); err != nil {
		log.Fatal(err)
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}
