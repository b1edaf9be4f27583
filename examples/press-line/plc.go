package main

import (
	"io"
	"log"
	"time"

	"github.com/simonvetter/modbus"
)

// The press works for 8 s of every 12. Its oil goes from 66 °C to 78 °C meanwhile, and then cools again.
const cycle, working = 12 * time.Second, 8 * time.Second

// A plc has synthetic values: the oil's temperature in tenths of a degree in holding register 10, and whether the press
// is running in coil 0.
type plc struct{ started time.Time }

func startPLC(addr string) (*modbus.ModbusServer, error) {
	server, err := modbus.NewServer(&modbus.ServerConfiguration{
		URL: "tcp://" + addr, Logger: log.New(io.Discard, "", 0),
	}, plc{time.Now()})
	if err != nil {
		return nil, err
	}
	return server, server.Start()
}

func (p plc) phase() time.Duration { return time.Since(p.started) % cycle }

func (p plc) HandleCoils(r *modbus.CoilsRequest) ([]bool, error) {
	if r.IsWrite || r.Addr != 0 || r.Quantity != 1 {
		return nil, modbus.ErrIllegalDataAddress
	}
	return []bool{p.phase() < working}, nil
}

func (p plc) HandleHoldingRegisters(r *modbus.HoldingRegistersRequest) ([]uint16, error) {
	if r.IsWrite || r.Addr != 10 || r.Quantity != 1 {
		return nil, modbus.ErrIllegalDataAddress
	}
	phase := p.phase()
	heat := min(120*phase/working, 240*(cycle-phase)/(cycle-working)-120)
	return []uint16{uint16(660 + max(0, heat))}, nil
}

func (plc) HandleDiscreteInputs(*modbus.DiscreteInputsRequest) ([]bool, error) {
	return nil, modbus.ErrIllegalFunction
}

func (plc) HandleInputRegisters(*modbus.InputRegistersRequest) ([]uint16, error) {
	return nil, modbus.ErrIllegalFunction
}
