package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/internal/rig"
)

// countByDefault counts the records of the input named in, and reads no late port.
var countByDefault, _, _ = strings.Cut(countEach10s, "[output.tardy]")

type deviceRow struct {
	device string
	second int64
}

// threeDevices returns a row a second from each of three devices, of which one has a clock that is five minutes slow.
func threeDevices(seconds int64) (rows []deviceRow, windows []string) {
	for second := range seconds {
		for _, row := range []deviceRow{{"a", second}, {"slow", second - 300}, {"c", second}} {
			if rows = append(rows, row); second%10 == 0 {
				windows = append(windows, tally(row.device, row.second, 10))
			}
		}
	}
	return rows, sorted(windows)
}

func deviceRecords(rows []deviceRow) (records []string) {
	for _, row := range rows {
		records = append(records, timed(row.device, row.second)...)
	}
	return records
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

func TestEveryRowOfAFileCountsInAnyOrder(t *testing.T) {
	orders := map[string]func([]deviceRow){
		"as they came": func([]deviceRow) {},
		"by device": func(rows []deviceRow) {
			slices.SortStableFunc(rows, func(x, y deviceRow) int { return cmp.Compare(x.device, y.device) })
		},
		"newest first": slices.Reverse[[]deviceRow],
		"with jitter": func(rows []deviceRow) {
			rng := rand.New(rand.NewPCG(1, 2))
			for part := range slices.Chunk(rows, 70) {
				rng.Shuffle(len(part), func(i, j int) { part[i], part[j] = part[j], part[i] })
			}
		},
	}
	for name, order := range orders {
		t.Run(name, func(t *testing.T) {
			rows, want := threeDevices(600)
			order(rows)
			s := newSite(t)
			// The later half is in the file that is read first.
			s.write("2.jsonl", asLines(deviceRecords(rows[:900])))
			s.write("1.jsonl", asLines(deviceRecords(rows[900:])))
			table := "k,t\n"
			for _, row := range rows {
				table += fmt.Sprintf("%s,%d\n", row.device, origin+row.second)
			}
			s.write("all.csv", table)
			for _, component := range []string{`file = { paths = ["*.jsonl"] }`, `csv = { paths = ["all.csv"] }`} {
				s.write("p.toml", timedInput("in", component)+countByDefault)
				sameLines(t, sorted(lines(s.run(0, "run", "p.toml").Stdout.String())), want)
			}

			s.write("p.toml", timedInput("in", `file = { paths = ["*.jsonl"] }`)+countByDefault)
			closed := lines(s.run(0, "run", "--state", "kept", "p.toml").Stdout.String())
			rest := lines(s.run(0, "run", "--state", "kept", "--final", "p.toml").Stdout.String())
			if sameLines(t, sorted(slices.Concat(closed, rest)), want); len(rest) != 3 {
				t.Errorf("%d windows stayed open, want each device's last", len(rest))
			}
		})
	}
}

func TestLiveDevicesGetTheirWindowsWhateverTheirClocks(t *testing.T) {
	for name, pipeline := range map[string]string{
		"keyed at the input": timedInput("in", timedMQTT) + countByDefault,
		"keyed at the actor": "[input.in]\ntime = \"t\"\n" + timedMQTT + strings.Replace(countByDefault,
			"use =", "key = \"k\"\nuse =", 1),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			m := s.mosquitto(rig.MosquittoOptions{})
			s.write("p.toml", pipeline)
			rows, want := threeDevices(60)
			p := m.start("in", "run", "p.toml")
			m.pub("in", deviceRecords(rows))
			// Nothing follows the last three windows: silence closes them.
			p.until("every window", func() bool { return len(lines(p.Stdout.String())) >= len(want) })
			sameLines(t, sorted(lines(p.stop().neverSaid(" late").Stdout.String())), want)
		})
	}
}

func TestDevicesKeepTheirClocksThroughARepartitionTopic(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	k, topic := s.kafka(rig.KafkaOptions{}, 2)
	rows, want := threeDevices(60)
	var records []*kgo.Record
	for i, text := range deviceRecords(rows) {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(i % 3 % 2), Value: []byte(text)})
	}
	s.must(k.Produce(records...))
	s.write("p.toml", fmt.Sprintf("name = %q\nstate.store = \"kafka\"\n", topic)+
		timedInput("in", `kafka = { seed_brokers = ["${KAFKA}"], topics = ["${TOPIC}"] }`)+countByDefault)
	p := s.start("run", "p.toml")
	p.until("every window", func() bool { return len(lines(p.Stdout.String())) >= len(want) })
	sameLines(t, sorted(lines(p.stop().neverSaid(" late").Stdout.String())), want)
}

func TestASessionEndsWhenTheWholeInputGoesQuiet(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	s.write("p.toml", timedInput("in", timedMQTT)+strings.Replace(countByDefault, `size = "10s"`, `gap = "4s"`, 1))
	p := m.start("in", "run", "p.toml")
	m.pub("in", timed("a", 0, 3, 6))
	p.streams(tally("a", 0, 3)).stop()
}

func TestALateRecordIsKeptUnlessItsPortIsRead(t *testing.T) {
	s := newSite(t)
	s.stdin = asLines(timed("a", 1, 75, 2))
	input, want := timedInput("in", "stdin = {}"), []string{tally("a", 0, 1), tally("a", 70, 1)}
	s.write("p.toml", input+countByDefault)
	s.run(3, "run", "--state", "kept", "--final", "p.toml").prints(want...).says("1 late")
	letter := s.run(0, "state", "dead", "--state", "kept", "p.toml").Stdout.String()
	if !strings.Contains(letter, "late, 1m8s behind") || !strings.Contains(letter, fmt.Sprint(origin+2)) {
		t.Errorf("the dead letters are %s", letter)
	}

	s.write("p.toml", input+countByDefault+"[output.discard]\nfrom = [\"w.late\"]\ndrop = {}\n")
	s.run(0, "run", "p.toml").prints(want...).says("1 late")
}
