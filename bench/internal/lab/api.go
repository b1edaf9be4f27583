package lab

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"slices"
)

// APIToken opens the API of a command that was given to Listening.
var APIToken = rand.Text()

// Listening turns a command's API on.
func Listening(cmd *exec.Cmd, addr string) *exec.Cmd {
	cmd.Args, cmd.Env = append(cmd.Args, "--listen", addr), append(cmd.Env, "BRUME_TOKEN="+APIToken)
	return cmd
}

// ModuleVersion adds a custom section, which makes it a module that the host has never compiled.
func ModuleVersion(wasm []byte, n int) []byte {
	name := fmt.Sprint("version ", n)
	return append(append(slices.Clone(wasm), 0, byte(1+len(name)), byte(len(name))), name...)
}
