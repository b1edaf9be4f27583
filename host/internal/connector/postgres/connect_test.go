package postgres

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestMistakesInTheOptionsAreNamedWithoutThePassword(t *testing.T) {
	h := connectortest.New(t)
	const good = `url: "postgres://u:hunter2@db/plant", `
	for options, want := range map[string]string{
		`table: t, url: "host=db password=hunter2"`:                             "url: must look like",
		`table: t, url: "mysql://u:hunter2@db/plant"`:                           "url: must look like",
		`table: t, url: "postgres:///plant"`:                                    "url: must look like",
		`table: t, url: "postgres://u:a@hunter2@db/plant"`:                      "option password",
		`table: t, url: "postgres://u:1/hunter2@db/plant"`:                      "option password",
		`table: t, url: "postgres://u:1?hunter2@db/plant?sslmode=require"`:      "option password",
		`table: t, url: "postgres://u:%hunter2@db/plant"`:                       "option password",
		`table: t, url: "postgres://u:hunter2@db/plant?sslmode=yes"`:            "sslmode is invalid",
		`table: t, url: "postgres://u:hunter2@db/plant?sslrootcert=no.pem"`:     filepath.Join(h.Env.Dir, "no.pem"),
		`table: t, url: "postgres://db/plant?service=a"`:                        "reads no such file",
		`table: t, url: "postgres://db/?sslmode=disable", tls: {enabled: true}`: "keep one",
		good + `table: "a."`:                 "cannot be a name",
		good + `table: "t_{key}"`:            "cannot depend on the record",
		good + `table: t, upsert_on: [a, a]`: `has "a" twice`,
	} {
		_, err := h.NewOutput(Output(), "{"+options+"}")
		if must.Fail(t, err, want); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", options, err)
		}
	}
}

func TestCredentialsComeOnlyFromThePipeline(t *testing.T) {
	h, certs := connectortest.New(t), rig.TempCerts(t)
	passwords := filepath.Join(h.Env.Dir, "pgpass")
	must.OK(t, os.WriteFile(passwords, []byte("*:*:*:*:of-the-host\n"), 0o600))
	t.Setenv("PGPASSFILE", passwords)
	t.Setenv("PGPASSWORD", "of-the-host")
	t.Setenv("PGSSLCERT", certs.ClientCertFile)
	t.Setenv("PGSSLKEY", certs.ClientKeyFile)
	for options, password := range map[string]string{
		`url: "postgres://u@db/plant"`: "", `url: "postgres://u:@db/plant"`: "",
		`url: "postgresql://u:a%2Fb+c@db:1,other:2/plant"`:     "a/b+c",
		`url: "postgres://u@db/plant?password=a+b%26"`:         "a+b&",
		`url: "postgres://u:old@db/plant", password: "@/ ?%+"`: "@/ ?%+",
	} {
		config := h.Unopened(Output(), "{table: t, "+options+"}").(*output).db.config
		must.Equal(t, config.Password, password)
		if tls := config.TLSConfig; len(tls.Certificates) > 0 || tls.GetClientCertificate != nil {
			t.Errorf("%s has a client certificate", options)
		}
	}
}

func TestTheFilesInAURLAreListed(t *testing.T) {
	for url, want := range map[string][]string{
		"postgres://db/plant?sslmode=verify-full&sslrootcert=system":    nil,
		"postgres://db/plant?sslrootcert=a&sslcert=%2Fb&sslkey=c":       {"a", "/b", "c"},
		"postgres:///plant?host=/run/pg":                                {"/run/pg"},
		"postgres://db,%2Frun%2Fpg/plant?sslcert=a&sslcertmode=require": {"a", "/run/pg"},
	} {
		must.Equal(t, filesInURL(pipeline.Table{"url": url})["url"], want)
	}
}

func TestWhatHoldsTheBacklogIsNamed(t *testing.T) {
	d := setUp(t, "")
	holds := func(g *gateway, parts ...string) {
		t.Helper()
		err := g.try(`{"n":1}`)
		must.Fail(t, err, append(parts, "PostgreSQL at "+d.Addr+": ")...)
		if stream.IsFatal(err) || len(g.Refused) > 0 || strings.Contains(err.Error(), "s3cret") {
			t.Fatal(err, g.Refused)
		}
	}
	holds(d.gateway("password: wrong-s3cret"), `password authentication failed for user "brume"`)
	g := d.gateway("upsert_on: [n]")
	holds(g, "there is no table", "set create = true")
	d.sql("CREATE TABLE t (m int)")
	holds(g, `no column "n" for upsert_on; it has "m"`)
	d.sql("ALTER TABLE t ADD n int")
	holds(g, `CREATE UNIQUE INDEX ON "`+d.schema+`"."t" ("n")`)
	d.sql("CREATE UNIQUE INDEX ON t (n)")
	g.send(nil)
	d.expect("SELECT n FROM t", "1")
	d.url += "s"
	holds(d.gateway(""), `database "plants" does not exist`)
}

func TestARoleThatMayOnlyInsertIsToldWhatItNeeds(t *testing.T) {
	d := setUp(t, "CREATE TABLE t (n int)")
	role := d.schema + "_writer"
	must.Get(d.Admin(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", role, rig.PostgresPassword)))(t)
	d.sql(fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s; GRANT INSERT ON t TO %[2]s", d.schema, role))
	d.url = strings.Replace(d.url, "brume", role, 1)
	g := d.gateway("create: true")
	obey := func(err error) {
		t.Helper()
		must.Fail(t, err, " run: ")
		d.sql(regexp.MustCompile(" run: (.*)").FindStringSubmatch(err.Error())[1])
	}
	obey(g.try(`{"n":1}`))
	d.sql("REVOKE UPDATE ON brume_progress FROM " + role)
	obey(g.try())
	obey(g.try(`{"n":2,"new":true}`))
	g.send(nil)
	d.expect("SELECT * FROM t", "1|NULL", "2|t")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	certs, strangers := rig.TempCerts(t), rig.TempCerts(t)
	d := schemaIn(connectortest.New(t), rig.StartPostgres(t, rig.PostgresOptions{Certs: &certs}))
	must.Get(d.Admin("CREATE ROLE client LOGIN IN ROLE brume"))(t)
	d.sql("CREATE TABLE t (n int)")
	d.Env.Dir = filepath.Dir(certs.CAFile)
	client := "postgres://client@" + d.Addr + "/plant"
	for _, c := range []struct{ url, options, failure string }{
		{url: d.URL()},
		{url: d.URL() + "?sslmode=require"},
		{url: d.URL() + "?sslmode=verify-full&sslrootcert=ca.pem&channel_binding=require"},
		{url: d.URL(), options: "tls: {root_cas_file: ca.pem}"},
		{url: client + "?sslmode=verify-ca&sslrootcert=ca.pem&sslcert=client.pem&sslkey=client.key"},
		{
			url:     client,
			options: "tls: {root_cas_file: ca.pem, client_certs: [{cert_file: client.pem, key_file: client.key}]}",
		},
		{url: d.URL() + "?sslmode=disable", failure: "no encryption"},
		{url: d.URL() + "?sslmode=verify-full&sslrootcert=" + strangers.CAFile, failure: "unknown authority"},
		{url: d.URL(), options: "tls: {enabled: true}", failure: "unknown authority"},
		{url: d.URL(), options: "tls: {root_cas_file: ca.pem, server_name: other}", failure: "not other"},
		{url: client, failure: "requires a valid client certificate"},
	} {
		d.url = c.url
		if err := d.gateway(c.options).try(`{"n":1}`); c.failure != "" {
			must.Fail(t, err, c.failure)
		} else if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
	}
	d.expect("SELECT count(*) FROM t", "6")
}
