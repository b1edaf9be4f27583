package influxdb

import (
	"fmt"
	"path"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestInfluxDBOutputConforms(t *testing.T) {
	db := rig.StartInfluxDB(t)
	connectortest.TestOutput(t, Output(), func(s *connectortest.Sink) {
		s.Env.Node, s.Link = path.Base(s.Name()), rig.StartProxy(s, db.Addr)
		s.Options = fmt.Sprintf("{url: 'http://%s', database: plant, username: %s, password: %s}",
			s.Link.Addr, rig.InfluxUser, rig.InfluxPassword)
		s.Unfit = `{"n":null}`
		s.Received = func() (payloads []string) {
			for _, row := range must.Get(db.Query(fmt.Sprintf("SELECT n FROM %q", s.Env.Node)))(s) {
				payloads = append(payloads, `{"n":`+row["n"]+"}")
			}
			return payloads
		}
	})
}
