// Ball finds the ball in a raw frame, as the centre of the pixels that have its colour.
package main

import (
	"encoding/hex"
	"errors"
	"strconv"

	"github.com/brume-edge/brume/sdk/go/actor"
)

func init() { actor.Register(func() actor.Actor { return &ball{} }) }
func main() {}

type ball struct {
	width, tolerance int
	colour           []byte
}

func (b *ball) Setup(s *actor.Setup) error {
	width := s.Param("width", "The pixels in a row. Each is three bytes: red, green and blue.").Required()
	if b.width = int(width.Int()); b.width < 1 || b.width > 1<<16 {
		width.Refuse("must be from 1 to 65536")
	}
	colour := s.Param("colour", "The ball's colour.").Required()
	var err error
	if b.colour, err = hex.DecodeString(colour.String()); err != nil || len(b.colour) != 3 {
		colour.Refuse(`must be six hexadecimal digits, such as "ff8000"`)
	}
	b.tolerance = int(s.Param("tolerance", "How far red, green and blue may each be off.").Default(40).Int())
	s.NeedPayload()
	return nil
}

func (b *ball) Receive(ctx *actor.Context, rec actor.Record) error {
	frame := rec.Payload()
	if len(frame)%(3*b.width) != 0 {
		return errors.New("a frame of " + strconv.Itoa(len(frame)) + " bytes is not whole rows; check the width")
	}
	var x, y, pixels float64
	for i := range len(frame) / 3 {
		if b.matches(frame[3*i:]) {
			x, y, pixels = x+float64(i%b.width), y+float64(i/b.width), pixels+1
		}
	}
	if pixels > 0 {
		ctx.Emit().Float("x", x/pixels).Float("y", y/pixels).Send()
	}
	return nil
}

func (b *ball) matches(pixel []byte) bool {
	for i, want := range b.colour {
		if off := int(pixel[i]) - int(want); max(off, -off) > b.tolerance {
			return false
		}
	}
	return true
}
