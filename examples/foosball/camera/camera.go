// Camera writes synthetic frames of a short game, as raw RGB files named by their times.
package main

import (
	"flag"
	"image"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

const width, height, radius = 160, 90, 3

// The ball starts at (20, 20), and then takes each step for five frames.
var steps = []image.Point{
	{8, 1},   // along x
	{0, 6},   // along y: an attack
	{5, -4},  // diagonal
	{7, 0},   // along x
	{4, 4},   // diagonal
	{-1, 4},  // along y, but not directly after x
	{-9, 0},  // along x
	{0, 0},   // a pause
	{0, -4},  // along y, but not directly after x
	{-8, 2},  // along x
	{-1, -7}, // along y: an attack
}

func main() {
	dir := flag.String("o", "examples/foosball/frames", "the folder to write to")
	flag.Parse()
	if err := film(*dir); err != nil {
		log.Fatal(err)
	}
}

func film(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	at, ball := time.Date(2025, 5, 1, 12, 0, 0, 0, time.UTC), image.Pt(20, 20)
	for i := range 5 * len(steps) {
		name := filepath.Join(dir, at.Format("20060102-150405.000")+".rgb")
		if err := os.WriteFile(name, draw(ball), 0o644); err != nil {
			return err
		}
		at, ball = at.Add(40*time.Millisecond), ball.Add(steps[i/5])
	}
	return nil
}

// draw paints an orange ball on a green table with white rods, all with some noise.
func draw(ball image.Point) []byte {
	frame := make([]byte, 0, 3*width*height)
	for y := range height {
		for x := range width {
			colour := [3]int{20, 120, 50}
			if d := image.Pt(x, y).Sub(ball); d.X*d.X+d.Y*d.Y <= radius*radius {
				colour = [3]int{235, 120, 10}
			} else if x%20 == 10 {
				colour = [3]int{230, 230, 230}
			}
			for _, level := range colour {
				frame = append(frame, byte(level+rand.IntN(16)))
			}
		}
	}
	return frame
}
