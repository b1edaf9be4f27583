package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

// The login of an InfluxDB's only user.
const InfluxUser, InfluxPassword = "brume", "influx-s3cret"

const influxConfig = `
reporting-enabled = false
bind-address = %[1]q
[meta]
dir = "%[3]s/meta"
[data]
dir = "%[3]s/data"
wal-dir = "%[3]s/wal"
[monitor]
store-enabled = false
[http]
bind-address = %[2]q
auth-enabled = true
log-enabled = false
[logging]
level = "error"
`

// InfluxDB is a real server of version 1 on a loopback port, which has the database plant and demands a login.
// One goroutine controls it, and any may query it.
type InfluxDB struct {
	// Addr is host:port. It stays the same over restarts.
	Addr string

	dir     string
	process *Process
}

// StartInfluxDB starts a server that ends with the test.
func StartInfluxDB(t testing.TB) *InfluxDB {
	t.Helper()
	Need(t, "influxd")
	db := must.Get(NewInfluxDB(t.TempDir()))(t)
	t.Cleanup(db.Kill)
	return db
}

// NewInfluxDB starts a server with its files in dir. The caller kills it.
func NewInfluxDB(dir string) (_ *InfluxDB, err error) {
	db := &InfluxDB{dir: dir}
	if db.Addr, err = FreeAddr(); err != nil {
		return nil, err
	}
	if err := db.Start(); err != nil {
		return nil, err
	}
	for _, statement := range []string{
		"CREATE USER " + InfluxUser + " WITH PASSWORD '" + InfluxPassword + "' WITH ALL PRIVILEGES",
		"CREATE DATABASE plant",
	} {
		if _, err := db.Query(statement); err != nil {
			db.Kill()
			return nil, err
		}
	}
	return db, nil
}

// Start starts it again, and waits until it answers.
func (db *InfluxDB) Start() error {
	backups, err := FreeAddr()
	if err != nil {
		return err
	}
	config := filepath.Join(db.dir, "influxdb.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, influxConfig, backups, db.Addr, db.dir), 0o600); err != nil {
		return err
	}
	if db.process, err = Start(exec.Command("influxd", "-config", config)); err != nil {
		return err
	}
	Until(func() bool {
		var response *http.Response
		if response, err = influxClient.Get("http://" + db.Addr + "/ping"); err == nil {
			response.Body.Close()
		}
		select {
		case <-db.process.Done():
			err = errors.New("it has ended")
			return true
		default:
			return err == nil
		}
	})
	if err != nil {
		db.Kill()
		return fmt.Errorf("starting influxd: %w\n%s", err, &db.process.Stderr)
	}
	return nil
}

// Kill sends SIGKILL.
func (db *InfluxDB) Kill() { db.process.Kill() }

// URL is its address with the login.
func (db *InfluxDB) URL() string {
	return "http://" + InfluxUser + ":" + InfluxPassword + "@" + db.Addr
}

var influxClient = http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: Patience}

// Query runs a statement on the database plant, and returns each row's values but for nulls, by column.
// Times are in nanoseconds, and numbers are as InfluxDB wrote them.
func (db *InfluxDB) Query(statement string) (rows []map[string]string, _ error) {
	response, err := influxClient.PostForm(db.URL()+"/query",
		url.Values{"db": {"plant"}, "epoch": {"ns"}, "q": {statement}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct {
		Error   string
		Results [1]struct {
			Error  string
			Series [1]struct {
				Columns []string
				Values  [][]any
			}
		}
	}
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	if err := decoder.Decode(&answer); err != nil {
		return nil, err
	}
	if failure := answer.Error + answer.Results[0].Error; failure != "" {
		return nil, fmt.Errorf("%s: %s", statement, failure)
	}
	series := answer.Results[0].Series[0]
	for _, values := range series.Values {
		row := map[string]string{}
		for i, value := range values {
			if value != nil {
				row[series.Columns[i]] = fmt.Sprint(value)
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}
