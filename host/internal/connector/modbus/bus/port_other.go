//go:build !linux

package bus

import "errors"

func openPort(string, settings) (conn, error) {
	return nil, errors.New("serial ports work only on Linux; use a gateway")
}
