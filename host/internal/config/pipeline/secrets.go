package pipeline

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	redacted = "***"
	// A secret shorter than this would match ordinary words, so it is hidden only between quotes.
	shortSecret = 4
	// maxSecrets bounds the work of Redact.
	maxSecrets = 256
)

var (
	secretName = regexp.MustCompile(`(?i)passw|passphrase|(^|[_-])(pass|pwd|sig|signature)$|` +
		`secret|token|authorization|credential|cookie|(api|access|private|functions|subscription)[_-]?key`)
	publicName  = regexp.MustCompile(`(?i)[_-](file|url|path|dir)$`)
	urlUser     = regexp.MustCompile(`(://)([^\s/"]*)@`)
	urlPassword = regexp.MustCompile(`://[^\s/:@]*:(.+)@`)
	urlParam    = regexp.MustCompile(`[?&]([\w-]+)=([^\s&"]+)`)
)

func isSecretName(name string) bool {
	return secretName.MatchString(name) && !publicName.MatchString(name)
}

// isSecretParam adds the names that are secrets only in a URL's query.
func isSecretParam(name string) bool {
	return isSecretName(name) || name == "key" || name == "code" || name == "p"
}

// isSecretKey reports whether the value at path looks like a secret. A node's name says nothing of that.
func isSecretKey(path []string) bool {
	if len(path) < 3 {
		return false
	}
	last := path[len(path)-1]
	return isSecretName(last) || last == "key" && slices.Contains(path[2:], "client_certs")
}

func (r *reader) noteSecrets(path []string, text string) {
	if isSecretKey(path) && r.Unresolved(path) == nil {
		r.addSecret(text)
	}
	// A password with a slash or a space in it breaks its URL, which the error then quotes.
	if match := urlPassword.FindStringSubmatch(text); match != nil && r.Unresolved(path) == nil {
		r.addSecret(match[1])
	}
}

func (r *reader) addSecret(secret string) {
	quoted := strconv.Quote(secret)
	for _, form := range []string{secret, quoted[1 : len(quoted)-1]} {
		if form != "" && len(r.secrets) < maxSecrets && !slices.Contains(r.secrets, form) {
			r.secrets = append(r.secrets, form)
		}
	}
	// Longest first, since one may hold another.
	slices.SortFunc(r.secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
}

// Redact hides the pipeline's passwords and tokens in text, and the credentials in any URL.
func (p *Pipeline) Redact(text string) string {
	for _, secret := range p.secrets {
		if len(secret) >= shortSecret {
			text = strings.ReplaceAll(text, secret, redacted)
		} else {
			text = strings.ReplaceAll(text, `"`+secret+`"`, `"`+redacted+`"`)
		}
	}
	return redactURLs(text)
}

func redactURLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	text = urlUser.ReplaceAllString(text, "${1}"+redacted+"@")
	return urlParam.ReplaceAllStringFunc(text, func(param string) string {
		name, _, _ := strings.Cut(param, "=")
		if isSecretParam(name[1:]) {
			return name + "=" + redacted
		}
		return param
	})
}
