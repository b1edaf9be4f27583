package sinks

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
)

const httpJob = `
[input.readings]
file = { paths = [%q] }

[output.api]
from = ["readings"]
%s = { url = %q }
`

const (
	// requestTime is how long the server takes over each request.
	requestTime = 30 * time.Millisecond
	// stockRecords is what the stock output gets, since it takes a request for each.
	stockRecords = 100
)

// web posts readings to a server that counts them.
func web(l *lab.Lab, s sizes) error {
	var received atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			received.Add(int64(bytes.Count(bytes.TrimSpace(body), []byte("\n")) + 1))
		}
		time.Sleep(requestTime)
	}))
	defer server.Close()
	var contenders []*lab.Contender
	for _, c := range []struct {
		output  string
		records int
	}{{"http", s.records}, {"http_client", stockRecords}} {
		file := c.output + ".jsonl"
		if _, err := l.AppendReadings(file, lab.DEBSPlant(l.Seed).Readings(c.records)); err != nil {
			return err
		}
		if err := l.Pipeline(c.output, httpJob, file, c.output, server.URL); err != nil {
			return err
		}
		contenders = append(contenders, &lab.Contender{
			Name: "`" + c.output + "`", Records: c.records, Command: func() *exec.Cmd { return l.Fresh(c.output) },
			Check: func(string) error {
				if n := received.Swap(0); n != int64(c.records) {
					return fmt.Errorf("the server got %d records of %d", n, c.records)
				}
				return nil
			},
		})
	}
	if err := l.Compare(s.rounds, contenders...); err != nil {
		return err
	}
	l.Say("Synthetic readings from a file to a server that takes %v over each request, with state on disk and no "+
		"option set. Rates include start-up, and are the median of %d runs.", requestTime, s.rounds)
	l.Contenders(contenders...)
	l.AtLeast("HTTP: records a second at 30 ms a request",
		contenders[0].Rate(), 20_000, lab.Whole)
	return nil
}
