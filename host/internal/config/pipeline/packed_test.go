package pipeline

import (
	"reflect"
	"strings"
	"testing"
)

func parseUnset(t *testing.T, text string) *Pipeline {
	t.Helper()
	p, problems := Parser{LookupEnv: func(string) (string, bool) { return "", false }}.Parse("p.toml", []byte(text))
	if p == nil {
		t.Fatal(problems)
	}
	return p
}

func TestUnpackable(t *testing.T) {
	for line, want := range map[string]string{
		`x.password = "hunter2"`:                             "this secret",
		`x.password = 123456`:                                "this secret",
		`x.password = "${P:-hunter2}"`:                       "this secret",
		`x.password = "${P:-${Q:-hunter2}}"`:                 "this secret",
		`x.password = "hunter2${SUFFIX}"`:                    "this secret",
		`x.sasl = [{ password = "hunter2" }]`:                "this secret",
		`x.tokens = ["hunter2"]`:                             "this secret",
		`x.headers.Authorization = "Bearer hunter2"`:         "this secret",
		`x.tls.client_certs = [{ key = "hunter2" }]`:         "this secret",
		`x.body = "${API_TOKEN:-hunter2}"`:                   "the default of API_TOKEN",
		`x.body = "${A:-${API_TOKEN:-hunter2}}"`:             "the default of API_TOKEN",
		`x.body = "${API_TOKEN:-${A:-hunter2}}"`:             "the default of API_TOKEN",
		`x.pem = "-----BEGIN EC PRIVATE KEY-----\nhunter2"`:  "a private key",
		`x.urls = ["tcp://plant:hunter2@broker"]`:            "the password in this URL",
		`x.url = "tcp://plant:hun/ter2@broker"`:              "the password in this URL",
		`x.url = "${URL:-tcp://plant:hunter2@broker}"`:       "the password in this URL",
		`x.url = "tcp://${USER}:${P:-hunter2}@broker"`:       "the password in this URL",
		`x.url = "https://example.com/?a=1&api_key=hunter2"`: "the api_key in this URL",
		`x.url = "https://example.com/api/f?code=hunter2"`:   "the code in this URL",
		`x.url = "${BASE}/ingest?token=hunter2"`:             "the token in this URL",
		`schema = "${SCHEMA:-a.avsc}"`:                       "can't come from a variable",

		`x.password = "${PASSWORD}"`:                        "",
		`x.password = "${PASSWORD:-}"`:                      "",
		`x.password = "${PASSWORD:-${OLD_PASSWORD}}"`:       "",
		`x.password = ""`:                                   "",
		`x.password_file = "/etc/plant/password"`:           "",
		`x.headers.Authorization = "Bearer ${TOKEN}"`:       "",
		`x.headers.Authorization = '${! env("TOKEN") }'`:    "",
		`x.url = "tcp://plant:${PASSWORD}@${HOST:-broker}"`: "",
		`x.url = "https://example.com:8443/to/a@b"`:         "",
		`x.url = "https://example.com/?token=${TOKEN}&a=1"`: "",
		`key = "machine"`:                                   "",
	} {
		got := parseUnset(t, "[output.token]\n"+line).Unpackable().Error()
		if want == "" && got != "" || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestTextDropsOnlyComments(t *testing.T) {
	const text = `# gone
[input.in] # gone
mqtt = { topics = ["plant/#", 'a/#'] } # gone
key = [ # gone
  "a\"#", # gone
  1#gone
]
m = """
# stays
""" # gone
#gone`
	got := parseUnset(t, text).Text()
	before, _ := ParseDocument("p.toml", []byte(text))
	after, problems := ParseDocument("p.toml", got)
	if problems != nil || !reflect.DeepEqual(before.Root, after.Root) || strings.Contains(string(got), "gone") ||
		strings.Count(string(got), "\n") != strings.Count(text, "\n") {
		t.Errorf("got %v\n%s", problems, got)
	}
}
