package benthos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// shell is the options of a subprocess that runs a script, without their closing brace.
func shell(script string) string {
	return `subprocess = { name = "sh", args = ["-c", '''` + script + ` ''']`
}

func TestASubprocessDeliversOnlyWithExitStatus0(t *testing.T) {
	for script, want := range map[string]string{
		`cat >/dev/null; echo "no table for ${TOKEN}" >&2; exit 1`: "sh: exit status 1; " +
			"its standard error: no table for ***",
		`cat >/dev/null; yes | head -c 9000000 >&2; kill -9 $$`: "signal: killed",
		`exit 0`: "left records unread",
	} {
		f := setUp(t, "[output.a]\n"+shell(script)+"}", "TOKEN=sesame")
		progress, err := f.open().Write(f.ctx, outgoings("1", "2"))
		if progress.Through != 0 || err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 2200 {
			t.Errorf("%s: delivered through %d, with %.3000v", script, progress.Through, err)
		}
	}
}

func TestASubprocessRunsOnceForEachBatch(t *testing.T) {
	f := setUp(t, "[output.a]\nid_field = 'id'\n"+shell(`cat >>got; echo end >>got; echo remark >&2`)+"}")
	out := f.open()
	f.refuses(out, "JSON", `{"n":1}`, "{\n\"n\":2}", "no JSON")
	_, err := out.Write(f.ctx, outgoings(`{"n":"`+strings.Repeat("x", 1<<20)+`"}`))
	f.must(err)
	must.Equal(t, strings.ReplaceAll(f.read("got"), "x", ""), `{"n":1,"id":"00000000000000ab-a-1"}
{"n":2,"id":"00000000000000ab-a-2"}
end
{"n":"","id":"00000000000000ab-a-1"}
end
`)
	must.Equal(t, strings.Count(f.log.String(), "remark"), 1)
}

func TestASubprocessThatHangsIsKilledWithItsChildren(t *testing.T) {
	f := setUp(t, "[output.a]\n"+shell(`sleep 600`)+`, timeout = "50ms" }`)
	if _, err := f.open().Write(f.ctx, outgoings("1")); err == nil ||
		!strings.Contains(err.Error(), "killed after 50ms") {
		t.Errorf("got %v", err)
	}

	// The child holds a pipe open, so its end shows even where nothing reaps orphans.
	f = setUp(t, "[output.a]\n"+shell(`sleep 600 >pipe & wait`)+"}")
	f.must(syscall.Mkfifo(f.dir+"/pipe", 0o600))
	ctx, cancel := context.WithCancel(f.ctx)
	ended := make(chan error)
	go func() {
		pipe, err := folder(f.dir).Open("pipe")
		if cancel(); err == nil {
			defer pipe.Close()
			_, err = io.ReadAll(pipe)
		}
		ended <- err
	}()
	_, err := f.open().Write(ctx, outgoings("1"))
	must.Equal(t, err, context.Canceled)
	select {
	case err := <-ended:
		f.must(err)
	case <-f.ctx.Done():
		t.Error("its child lives on")
	}
}

func TestAFallbackTakesWhatASubprocessFailsOn(t *testing.T) {
	f := setUp(t, "[output.a]\nfallback = [{ "+shell(`grep -v 2 >>got`)+"} }, { stdout = {} }]")
	_, err := f.open().Write(f.ctx, outgoings("1", "2", "3"))
	f.must(err)
	must.Equal(t, f.read("got")+"| "+f.stdout.String(), "1\n3\n| 2\n")
}

func TestASubprocessInputThatFailsStopsThePipeline(t *testing.T) {
	f := setUp(t, "[input.a]\nmax_size = '100KB'\n"+shell(
		`head -c 99000 /dev/zero; echo; head -c 200000 /dev/zero; printf '\n3\n'; echo unplugged >&2; exit 4`)+"}")
	in := f.start()
	var got []string
	for {
		d, err := in.Read(f.ctx)
		if err != nil {
			must.Equal(t, stream.IsFatal(err), true)
			must.Equal(t, err.Error(), "sh: exit status 4; its standard error: unplugged")
			break
		}
		for _, m := range d.Messages {
			if got = append(got, strconv.Itoa(len(m.Payload))); m.Err != nil {
				got[len(got)-1] = "too long"
			}
		}
	}
	must.Equal(t, fmt.Sprint(got), "[99000 too long 1]")
}

func TestASubprocessInputRestarts(t *testing.T) {
	f := setUp(t, "[input.a]\n"+shell(`echo >>runs; n=$(wc -l <runs); echo $n; [ $n != 2 ] || exit 1; `+
		`[ $n != 3 ] || sleep 600`)+", restart_on_exit = true }")
	in := f.start()
	var got []string
	for range 4 {
		d, err := in.Read(f.ctx)
		if stream.IsFatal(err) || errors.Is(err, io.EOF) {
			t.Fatal(err)
		} else if err != nil {
			got = append(got, err.Error())
		} else {
			got = append(got, string(d.Messages[0].Payload))
		}
	}
	must.Equal(t, strings.Join(got, ", "), "1, 2, sh: exit status 1, 3")
}

func TestASubprocessProcessorKeepsAnswersWithTheirRecords(t *testing.T) {
	f := setUp(t, "[actor.a]\ntimeout = '1m'\nprocessors = [{ "+shell(`while read n; do case $n in
remark) echo odd >&2; sleep 0.1; echo "<$n>";;
bad) echo no >&2;;
fatal) exit 1;;
*) echo "<$n>";;
esac; done`)+"} }]")
	must.Equal(t, f.transcript(f.instance(), callOf("1", "remark", "2\n3\n", "bad", "4", "fatal", "5")),
		"0 <1>; 1 <remark>; 2 <2>\n<3>\n; 3 rejected; 4 <4>; 5 rejected; 6 <5>")
}

func TestASubprocessProcessorHasADeadline(t *testing.T) {
	f := setUp(t, "[actor.a]\ntimeout = '50ms'\nprocessors = [{ "+shell("sleep 600")+"} }]")
	must.Equal(t, errors.Is(f.instance().Process(callOf("1"), new(abi.Effects)), abi.ErrTimeout), true)
}

func TestTheCodecsOfASubprocessProcessor(t *testing.T) {
	for _, codec := range []string{"lines", "length_prefixed_uint32_be", "netstring"} {
		f := setUp(t, `[actor.a]
timeout = "1m"
processors = [{ subprocess = { name = "cat", codec_send = "${C}", codec_recv = "${C}" } }]`, "C="+codec)
		large := strings.Repeat("x", 1<<20)
		must.Equal(t, strings.Replace(f.transcript(f.instance(), callOf("a\n:b,", large, "", "c")), large, "large", 1),
			"0 a\n:b,; 1 large; 2 ; 3 c")
	}
}

func TestCommand(t *testing.T) {
	f := setUp(t, `[actor.a]
timeout = "1m"
processors = [{ command = { name = "${! this.name }", args_mapping = "this.args" } }]`)
	must.Equal(t, f.transcript(f.instance(), callOf(
		`{"name":"echo","args":["-n",1,true]}`, `{"name":"sh","args":["-c","printf out; printf err >&2"]}`,
		`{"name":"false","args":[]}`, `{"name":"yes","args":[]}`, `{"name":"echo","args":1}`,
	)), `0 1 true; 1 out command_stderr="err"; 2 rejected; 3 rejected; 4 rejected`)
}

func TestEveryPathStartsAtThePipeline(t *testing.T) {
	withFiles := func(text string) *fixture {
		f := setUp(t, text)
		f.write("bin/tool", "#!/bin/sh\nexec \"$@\"\n")
		f.write("data", "42\n")
		f.write("twice.sed", "s/.*/&&/")
		f.write("patterns/own", "DIGITS [0-9]+")
		f.write("schema.json", `{"type": "string"}`)
		return f
	}
	f := withFiles("[input.a]\nsubprocess = { name = 'bin/tool', args = ['cat', 'data'] }")
	must.Equal(t, fmt.Sprint(f.drain(f.start())), "[42]")

	f = withFiles("[output.a]\nsubprocess = { name = 'bin/tool', args = ['tee', 'got'] }")
	_, err := f.open().Write(f.ctx, outgoings("7"))
	f.must(err)
	must.Equal(t, f.read("got"), "7\n")

	for processor, want := range map[string]string{
		`subprocess = { name = "bin/tool", args = ["sh", "-c", ` +
			`"while read n; do echo $n | sed -f twice.sed; done"] }`: "0 77",

		`command = { name = "bin/tool", args_mapping = '["sed", "-f", "twice.sed"]' }`: "0 77",
		`grok = { expressions = "%{DIGITS:n}", pattern_paths = "patterns" }`:           `0 {"n":"7"}`,
		`json_schema.schema_path = "file://schema.json"`:                               "0 rejected",
	} {
		f = withFiles("[actor.a]\ntimeout = '1m'\nprocessors = [{ " + processor + " }]")
		must.Equal(t, f.transcript(f.instance(), callOf("7")), want)
	}
}
