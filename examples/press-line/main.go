// Press-line runs press.toml between a simulated PLC and a PostgreSQL server of its own, and shows the tables.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

//go:embed press.toml
var pipeline []byte

func main() {
	brume := flag.String("brume", "", "the `program` to run, in place of one built from this checkout")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *brume)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, brume string) error {
	dir, err := os.MkdirTemp("", "press-line")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "press.toml")
	if err := os.WriteFile(file, pipeline, 0o600); err != nil {
		return err
	}
	db, err := rig.NewPostgres(rig.PostgresOptions{})
	if err != nil {
		return err
	}
	defer db.Close()
	if brume == "" {
		fmt.Println("Building brume.")
		if brume, err = rig.Build("host/cmd/brume", dir); err != nil {
			return err
		}
	}
	addr, err := rig.FreeAddr()
	if err != nil {
		return err
	}
	server, err := startPLC(addr)
	if err != nil {
		return err
	}
	defer server.Stop() //nolint:errcheck // The program is ending.

	cmd := exec.Command(brume, "run", "--state", filepath.Join(dir, "state"), file)
	cmd.Env, cmd.Stderr = append(os.Environ(), "PLC=tcp://"+addr, "DATABASE_URL="+db.URL()), os.Stderr
	// In a group of its own it gets only one signal, and so stops in good order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process, err := rig.Start(cmd)
	if err != nil {
		return err
	}
	defer process.Stop(syscall.SIGTERM) //nolint:errcheck // The program is ending.
	fmt.Printf("The PLC is at tcp://%s, and the database at %s\nStop with Ctrl-C.\n", addr, db.URL())
	return showRows(ctx, db, process)
}

// showRows prints each row that is new or has changed.
func showRows(ctx context.Context, db *rig.Postgres, brume *rig.Process) error {
	shown := map[string]bool{}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-brume.Done():
			return errors.New("brume has stopped")
		case <-time.After(time.Second / 2):
		}
		current := map[string]bool{}
		for _, query := range []string{
			"SELECT 'alarms', key, time, state, value FROM alarms ORDER BY time",
			"SELECT 'shifts', key, start, ran FROM shifts ORDER BY start",
		} {
			rows, _ := db.Query(query) // A table comes with its first row.
			for _, row := range rows {
				if current[row] = true; !shown[row] {
					fmt.Println(row)
				}
			}
		}
		shown = current
	}
}
