package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/redpanda-data/benthos/v4/public/service"
)

func init() {
	spec := service.NewConfigSpec().
		Summary("Reads one bit of a controller's status word.").
		Fields(
			service.NewIntField("bit").Description("The bit of `status`, from 0 to 15."),
			service.NewStringField("as").Description("The field to give its value."),
		)
	service.MustRegisterProcessor("status_bit", spec, newStatusBit)
}

type statusBit struct {
	bit int
	as  string
}

func newStatusBit(conf *service.ParsedConfig, _ *service.Resources) (service.Processor, error) {
	bit, err := conf.FieldInt("bit")
	if err != nil {
		return nil, err
	}
	if bit < 0 || bit > 15 {
		return nil, fmt.Errorf("bit is %d; a status word has the bits 0 to 15", bit)
	}
	as, err := conf.FieldString("as")
	return statusBit{bit, as}, err
}

func (p statusBit) Process(_ context.Context, m *service.Message) (service.MessageBatch, error) {
	payload, err := m.AsBytes()
	if err != nil {
		return nil, err
	}
	var reading struct{ Status *uint16 }
	if err := json.Unmarshal(payload, &reading); err != nil {
		return nil, err
	}
	if reading.Status == nil {
		return nil, errors.New("the reading has no status")
	}
	m.SetStructuredMut(map[string]any{p.as: *reading.Status>>p.bit&1 == 1})
	return service.MessageBatch{m}, nil
}

func (statusBit) Close(context.Context) error { return nil }
