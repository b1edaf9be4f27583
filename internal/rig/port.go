package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// These lie below the ports that systems hand out, any of which a client could take before the program that is meant to
// listen has.
const firstPort, ports = 10000, 22000

// Each process goes through them in turn, from a place of its own.
var (
	portOffset = rand.IntN(ports)
	portsTried atomic.Int64
)

// FreeAddr returns a loopback address at which nothing listens, and which stays free while a program restarts.
func FreeAddr() (addr string, err error) {
	for range 100 {
		addr = fmt.Sprint("127.0.0.1:", firstPort+(portOffset+int(portsTried.Add(1)))%ports)
		var listener net.Listener
		if listener, err = net.Listen("tcp", addr); err == nil {
			return addr, listener.Close()
		}
	}
	return "", err
}
