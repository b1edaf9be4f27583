package pipeline

import (
	"slices"
	"testing"

	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/formats"
	"github.com/brume-edge/brume/internal/must"
)

func TestANewFormatBringsItsOptions(t *testing.T) {
	listed := formats.All
	t.Cleanup(func() { formats.All = listed })
	formats.All = append(slices.Clip(listed), &format.Spec{
		Name: "typed", Options: []format.Option{{Name: "schema", Kind: format.Schema}, {Name: "root"}},
	})
	const head = "[output.out]\nfrom = ['in']\nstdout = {}\n[input.in]\nstdin = {}\nschema = '/s'\n"

	must.Equal(t, mustParse(t, head).Inputs[0].Format.Name, "avro")
	f := mustParse(t, head+"root = 'Reading'").Inputs[0].Format
	must.Equal(t, []string{f.Name, f.Schema, f.Text("root")}, []string{"typed", "/s", "Reading"})
	_, problems := parse(head + "root = 'Reading'\nformat = 'avro'")
	must.Fail(t, problems.Err(), `is an option of format "typed", but the format is "avro"`)
}

func TestTheSchemasNameChoosesProtobuf(t *testing.T) {
	const head = "[output.out]\nfrom = ['in']\nstdout = {}\n[input.in]\nstdin = {}\n"
	must.Equal(t, mustParse(t, head+"schema = '/reading.proto'").Inputs[0].Format.Name, "protobuf")
	_, problems := parse(head + "format = 'protobuf'")
	must.Fail(t, problems.Err(), `"protobuf" needs a schema`)
}
