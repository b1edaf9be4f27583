package benthos

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// A nested output writes to a real broker and a direct input reads from it, both with TLS and a password.
func TestMQTTFromPipelineFiles(t *testing.T) {
	const password = `a\b$$c"${HOME}`
	certs := rig.TempCerts(t)
	broker := rig.StartMosquitto(t, rig.MosquittoOptions{
		Users:  map[string]string{"me": password},
		Config: []string{"certfile " + certs.ServerCertFile, "keyfile " + certs.ServerKeyFile},
	})
	const client = `urls = "ssl://${ADDR}", user = "me", password = "${P}", qos = "1", tls.root_cas_file = "ca.pem"`
	node := func(text string) *fixture {
		f := setUp(t, text, "ADDR="+broker.Addr, "P="+password)
		f.must(os.Link(certs.CAFile, filepath.Join(f.dir, "ca.pem")))
		return f
	}
	sender := node("[output.up]\nfallback = [{ mqtt = { " + client + `, topic = "plant/{key}", retained = true } }]`)
	_, err := sender.open().Write(sender.ctx, []stream.Outgoing{
		{
			Seq: 9, Key: []byte("m1"), Payload: []byte(`{"n":1}`),
			Meta: record.Meta{{Name: "unit", Value: []byte("bar")}},
		},
	})
	sender.must(err)

	receiver := node("[input.down]\nmqtt = { " + client + `, topics = "plant/#" }`)
	in := receiver.start()
	var d stream.Delivery
	for len(d.Messages) == 0 {
		d, err = in.Read(receiver.ctx)
		receiver.must(err)
	}
	must.Equal(t, string(d.Messages[0].Payload), `{"n":1}`)
	for name, want := range map[string]string{
		"mqtt_topic": "plant/m1", "unit": "bar", stream.IDName: "00000000000000ab-up-9",
	} {
		got, _ := d.Messages[0].Meta.Get(name)
		must.Equal(t, string(got), want)
	}
}
