package postgres

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/must"
)

// bothWays runs a test with COPY and with INSERT. The table t must have the columns, and the key n.
func bothWays(t *testing.T, columns, options string, test func(*database, *gateway)) {
	t.Parallel()
	for name, way := range map[string]string{"Copy": "", "Insert": "upsert_on: [n], "} {
		t.Run(name, func(t *testing.T) {
			d := setUp(t, "CREATE TABLE t (n int PRIMARY KEY, "+columns+")")
			test(d, d.gateway(way+options))
		})
	}
}

func TestCreateChoosesTypesAndAddsColumns(t *testing.T) {
	d := setUp(t, "")
	g := d.gateway("create: true")
	g.time = 1746086400e9
	g.send(list(
		`{"key":"a","at":"2025-05-01T10:00:00.25+02:00","ms":1746086400000,"local":"2020-01-01 00:00:00","temp":21,`+
			`"on":true,"more":{"a":[1]},"id":1234567890123456789,"later":null}`,
		`{"temp":21.5,"ms":1746086401000,"more":"text","later":[2]}`, `{}`, `7`))
	d.expectColumns("key text", "at timestamp with time zone", "ms timestamp with time zone", "local text",
		"temp double precision", "on boolean", "more jsonb", "id numeric", "later jsonb", "value double precision")
	d.expect("SELECT * FROM t",
		`a|2025-05-01 08:00:00.25+00|2025-05-01 08:00:00+00|2020-01-01 00:00:00|21|t|{"a": [1]}|1234567890123456789`+
			"|NULL|NULL",
		`NULL|NULL|2025-05-01 08:00:01+00|NULL|21.5|NULL|"text"|NULL|[2]|NULL`,
		strings.Repeat("NULL|", 9)+"NULL", strings.Repeat("NULL|", 9)+"7")
	d.Logged("created the table", "added columns")
}

func TestCreateRefusesWhatNoColumnCanHold(t *testing.T) {
	d := setUp(t, "")
	d.gateway("create: true, max_columns: 3").send(
		list(`{"xmin":1}`, `{"a":1}`, `{"b":1,"c":1,"d":1}`, `{"":1}`, `{"a\u0000":1}`,
			`{"`+strings.Repeat("é", 32)+`":1}`, `{"a":9007199254740993}`, `{"a":`, "\x00\x01", "",
			`{"a":100000000000000000000,"e":2}`),
		"system column", "more than 3 columns", "cannot be a name", "cannot be a name", "1 to 63 bytes",
		"would round", "JSON", "JSON", "empty")
	d.expect("SELECT * FROM t", "1|NULL", "1e+20|2")
}

func TestAFieldWithNoColumnIsRefusedUntilThereIsOne(t *testing.T) {
	bothWays(t, "a int", "", func(d *database, g *gateway) {
		g.send(list(`{"n":1}`, `{"n":2,"b":1}`, `{"n":3}`), `has no column "b"; add it, set create = true`)
		d.sql("ALTER TABLE t ADD b int")
		g.add(`{"n":4,"b":1}`)
		must.OK(d, g.Send(d.Ctx, g.out))
		d.expect("SELECT n, b FROM t", "1|NULL", "3|NULL", "4|1")
	})
}

func TestValuesFitTheColumnsOfAnExistingTable(t *testing.T) {
	const columns = `i bigint, x text, at timestamptz, plain timestamp, doc json, words text[], grid float8[],
		"Temp" real, temp real, speed real, seen timestamptz, twice int GENERATED ALWAYS AS (2 * n) STORED`
	bothWays(t, columns, "time_column: seen", func(d *database, g *gateway) {
		g.time = 1746086400e9
		g.send(list(
			`{"n":1,"i":21.0,"x":{"a": 1},"at":1746086400.5,"plain":"2025-05-01T10:00:00+02:00","doc":"a\tb",`+
				`"words":["a,\"b\\",null,"NULL"],"grid":[[1,2],[3,4.5]],"Temp":1,"temp":2,"SPEED":3,"seen":"then"}`,
			`{"n":0,"n":2,"i":"7","x":"","at":"2025-05-01 08:00:00","words":[]}`,
			`{"n":3,"Speed":1,"speed":2}`, `{"n":4,"twice":8}`),
			`no column "Speed"`, "is generated")
		d.expect("SELECT * FROM t",
			`1|21|{"a": 1}|2025-05-01 08:00:00.5+00|2025-05-01 08:00:00|"a\tb"|{"a,\"b\\",NULL,"NULL"}|{{1,2},{3,4.5}}`+
				"|1|2|3|2025-05-01 08:00:00+00|2",
			"2|7||2025-05-01 08:00:00+00|NULL|NULL|{}|NULL|NULL|NULL|NULL|2025-05-01 08:00:00+00|4")
	})
}

func TestTheEventTimeIsReadAsItsInputDoes(t *testing.T) {
	d := setUp(t, "")
	berlin := must.Get(time.LoadLocation("Europe/Berlin"))(t)
	d.Env.Inputs = []*pipeline.Input{{Time: "Date", TimeFormat: "%d/%m/%Y %H:%M", TimeZone: berlin}}
	g := d.gateway("create: true")
	for _, c := range [][2]string{
		{"01/05/2025 08:00", "2025-05-01T06:00:00Z"},
		{"26/10/2025 02:30", "2025-10-26T00:30:00Z"}, {"26/10/2025 02:30", "2025-10-26T01:30:00Z"},
	} {
		g.time = must.Get(time.Parse(time.RFC3339, c[1]))(t).UnixNano()
		g.add(fmt.Sprintf(`{"Date":%q,"note":%[1]q}`, c[0]))
	}
	g.send(nil)
	d.expect("SELECT * FROM t", "2025-05-01 06:00:00+00|01/05/2025 08:00",
		"2025-10-26 00:30:00+00|26/10/2025 02:30", "2025-10-26 01:30:00+00|26/10/2025 02:30")
}

func TestAMissingFieldGetsTheDefaultAndANullDoesNot(t *testing.T) {
	bothWays(t, "id int GENERATED ALWAYS AS IDENTITY, site text DEFAULT 'here'", "", func(d *database, g *gateway) {
		g.send(list(`{"n":1}`, `{"n":2,"site":"there"}`, `{"n":3}`))
		g.send(list(`{"n":4,"site":null}`, `{"n":5}`))
		d.expect("SELECT * FROM t", "1|1|here", "2|2|there", "3|3|here", "4|4|NULL", "5|5|here")
	})
}

func TestFieldsAndIDFieldShapeTheRow(t *testing.T) {
	d := setUp(t, "")
	d.Env.Fields, d.Env.IDField = []string{"n", "in.side"}, "id"
	g := d.gateway("create: true")
	g.send(list(`{"n":1,"other":2,"in":{"side":3}}`))
	d.expect(`SELECT n, "in.side", id FROM t`, "1|3|"+g.run+"-node-1")
}

func TestAnUpsertAppliesInOrderAndKeepsWhatARecordLacks(t *testing.T) {
	d := setUp(t, "")
	d.gateway("create: true, upsert_on: [key, n]").send(
		list(`{"key":"a"}`, `{"key":"a","n":1,"x":1,"y":1}`, `{"key":"a","n":1,"x":2}`, `{"key":"b","n":1,"x":3}`,
			`{"key":"b","n":null}`, `{"n":1,"key":"b","x":null,"y":4}`, `{"key":"a","n":1}`),
		`no "n", which upsert_on names`, `no "n"`)
	d.expect("SELECT * FROM t ORDER BY key", "a|1|2|1", "b|1|NULL|4")
}

func TestNamesAndValuesStayText(t *testing.T) {
	t.Parallel()
	pieces := []string{
		`"`, `'`, `\`, `\.`, `\N`, "\n", "\r", "\t", ",", " ", "=", "../", ";", "--", "$1", "%s", "é", ");", "/*",
	}
	for seed, options := range []string{"", "upsert_on: [n]"} {
		d, random := newDatabase(connectortest.New(t)), rand.New(rand.NewPCG(1, uint64(seed)))
		text := func() (text string) {
			for range 1 + random.IntN(4) {
				text += pieces[random.IntN(len(pieces))]
			}
			return text
		}
		name := `a"; DROP 'x' \`
		d.Env.Node = name
		g := d.gateway("")
		g.out = d.Unopened(Output(),
			fmt.Sprintf("{url: %q, table: %q, create: true, %s}", d.url, d.schema+"."+name, options))
		fields := []string{text(), text(), text(), text(), text(), text()}
		var sent, got []string
		for n := range 300 {
			doc := map[string]any{"n": n, fields[random.IntN(len(fields))]: text(), "doc": []string{text()}}
			sent = append(sent, string(must.Get(json.Marshal(doc))(t)))
		}
		g.send(sent)
		for _, row := range d.sql("SELECT jsonb_strip_nulls(to_jsonb(r)) FROM " + identifier(name) + " r ORDER BY n") {
			var doc map[string]any
			must.OK(t, json.Unmarshal([]byte(row), &doc))
			got = append(got, string(must.Get(json.Marshal(doc))(t)))
		}
		d.Expect(got, sent...)
		d.expect("SELECT output FROM brume_progress", "plant."+name)
	}
}

func TestOnlyTheRefusedRecordsAreLeftOut(t *testing.T) {
	const columns = `temp real NOT NULL CHECK (temp < 100), note text UNIQUE, doc jsonb,
		parent int REFERENCES t DEFERRABLE INITIALLY DEFERRED`
	bothWays(t, columns, "", func(d *database, g *gateway) {
		var payloads, reasons, want []string
		for _, bad := range [][2]string{
			{`"temp":"hot"`, `column "temp": invalid input syntax for type real: "hot" (SQLSTATE 22P02)`},
			{`"temp":100`, "violates check constraint"}, {`"temp":null`, "violates not-null constraint"},
			{`"temp":1,"note":"a\u0000b"`, "0x00"}, {`"temp":1,"doc":"\u0000"`, "unsupported Unicode escape"},
			{`"temp":1,"note":"0"`, "Key (note)=(0) already exists"}, {`"temp":1,"parent":-1`, "foreign key"},
		} {
			for range 150 {
				want = append(want, fmt.Sprint(len(payloads)))
				payloads = append(payloads, fmt.Sprintf(`{"n":%d,"temp":1,"note":"%[1]d"}`, len(payloads)))
			}
			payloads = append(payloads, fmt.Sprintf(`{"n":%d,%s}`, len(payloads), bad[0]))
			reasons = append(reasons, bad[1])
		}
		g.send(append(payloads, `{"n":5000,"temp":1}`), reasons...)
		d.expect("SELECT n FROM t ORDER BY n", append(want, "5000")...)
	})
}

// A hypertable too is a table whose rows go to parts, by a time that every unique index must hold.
func TestAPartitionedTable(t *testing.T) {
	d := setUp(t, `CREATE TABLE t (n int, at timestamptz NOT NULL, UNIQUE (n, at)) PARTITION BY RANGE (at);
		CREATE TABLE may PARTITION OF t FOR VALUES FROM ('2025-05-01') TO ('2025-06-01')`)
	d.gateway("").send(list(`{"n":1,"at":"2025-05-02T00:00:00Z"}`, `{"n":2,"at":"2025-07-01T00:00:00Z"}`),
		"no partition")
	d.gateway("create: true, upsert_on: [n, at]").send(list(`{"n":1,"at":"2025-05-02T00:00:00Z","temp":3}`))
	d.expect("SELECT n, temp FROM may", "1|3")
}

func TestAViewAndRowLevelSecurityApply(t *testing.T) {
	for name, sql := range map[string]string{
		"View": "CREATE TABLE base (n int); CREATE VIEW t AS SELECT n FROM base WHERE n <> 1 WITH CHECK OPTION",
		"Policy": "CREATE TABLE t (n int); CREATE POLICY p ON t USING (n <> 1); " +
			"ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
	} {
		t.Run(name, func(t *testing.T) {
			d := setUp(t, sql)
			d.gateway("").send(numbered(0, 3), "new row violates")
			must.Equal(t, slices.Sorted(slices.Values(d.sql("SELECT n FROM t"))), []string{"0", "2"})
		})
	}
}
