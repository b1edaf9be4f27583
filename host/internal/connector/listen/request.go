package listen

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/mux"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// maxValues bounds the headers, parameters and cookies of a request, which take far more memory than their text.
const maxValues = 200

// A refusal is an answer other than 200.
type refusal struct {
	status int
	why    string
}

var crossSite = http.NewCrossOriginProtection()

// guard serves only those who may send.
func (in *httpInput) guard(serve func(http.ResponseWriter, *http.Request) *refusal) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if in.listener.crowded() { // Idle connections must not keep other senders out.
			w.Header().Set("Connection", "close")
		}
		refused := in.admit(r)
		if refused == nil {
			refused = serve(w, r)
		}
		if refused == nil {
			return
		}
		w.Header().Set("Connection", "close") // Else net/http would first read on in the body.
		switch refused.status {
		case http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", `Bearer realm="brume"`)
		case http.StatusServiceUnavailable:
			w.Header().Set("Retry-After", "1")
		}
		in.refusals.warn(in.env.Log, "refused a request", "from", r.RemoteAddr,
			"status", refused.status, "cause", refused.why)
		http.Error(w, refused.why, refused.status)
		// Before it closes the connection, net/http waits for the rest of a small body.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(stopTimeout))
	}
}

func (in *httpInput) admit(r *http.Request) *refusal {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests make the comparison take the same time whatever the lengths.
	given, wanted := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(in.token))
	switch {
	case in.token != "" &&
		(subtle.ConstantTimeCompare(given[:], wanted[:]) == 0 || !strings.EqualFold(scheme, "Bearer")):
		return &refusal{
			http.StatusUnauthorized, "the token is missing or wrong; send the header `Authorization: Bearer TOKEN`",
		}
	case !in.allowsSite(r):
		return &refusal{
			http.StatusForbidden, "a page of another site may not send here, unless cors.allowed_origins names it",
		}
	case len(r.Header)+strings.Count(r.URL.RawQuery, "&")+len(r.Cookies()) > maxValues:
		return &refusal{
			http.StatusRequestHeaderFieldsTooLarge,
			fmt.Sprintf("send at most %d headers, parameters and cookies", maxValues),
		}
	}
	return nil
}

func (in *httpInput) allowsSite(r *http.Request) bool {
	// Here a GET brings a message too, so it is judged as a POST.
	asPost := &http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}
	return crossSite.Check(asPost) == nil || slices.Contains(in.origins, "*") ||
		slices.Contains(in.origins, r.Header.Get("Origin"))
}

// post returns nil only when the request's messages are committed.
func (in *httpInput) post(_ http.ResponseWriter, r *http.Request) *refusal {
	if !slices.Contains(in.verbs, r.Method) {
		return &refusal{http.StatusMethodNotAllowed, "the method is not allowed; use " + strings.Join(in.verbs, " or ")}
	}
	stored, refused := in.take(r)
	if refused != nil {
		return refused
	}
	select {
	case <-stored:
	case <-time.After(in.timeout):
	case <-r.Context().Done():
	}
	switch {
	case chans.Closed(stored):
		return nil
	case in.life.Err() != nil:
		return &refusal{http.StatusServiceUnavailable, "the pipeline is stopping; send the message again"}
	}
	return &refusal{http.StatusRequestTimeout, "the message is not stored yet, though it may be later; send it again"}
}

var busy = &refusal{http.StatusServiceUnavailable, "the pipeline cannot take the message now; send it again"}

// take hands a request's messages to the pipeline, and keeps nothing of them.
func (in *httpInput) take(r *http.Request) (stored chan struct{}, _ *refusal) {
	if r.ContentLength > in.maxSize {
		return nil, in.tooLarge("the body")
	}
	ctx, cancel := context.WithTimeout(r.Context(), in.timeout)
	defer cancel()
	body, room, refused := in.readWhole(ctx, r.Body, r.ContentLength)
	var payloads [][]byte
	if refused == nil {
		payloads, refused = in.split(r.Header, body)
	}
	if refused != nil {
		in.room.Release(room)
		return nil, refused
	}
	it, meta := item{room: room, stored: make(chan struct{})}, in.meta(r)
	for _, payload := range payloads {
		it.messages = append(it.messages, record.Message{Payload: payload, Meta: meta})
	}
	ctx, cancel = context.WithTimeout(r.Context(), in.timeout) // Reading may have taken long.
	defer cancel()
	if in.put(ctx, it) != nil {
		return nil, busy
	}
	return it.stored, nil
}

func (in *httpInput) meta(r *http.Request) record.Meta {
	values := map[string]string{}
	for _, lists := range []map[string][]string{r.Header, r.URL.Query()} {
		for name, list := range lists {
			values[name] = list[0]
		}
	}
	for _, cookie := range r.Cookies() {
		values[cookie.Name] = cookie.Value
	}
	if in.token != "" { // Metadata is stored with a dead letter.
		delete(values, "Authorization")
	}
	// A sender cannot pass anything off as one of these.
	maps.DeleteFunc(values, func(name, _ string) bool { return strings.HasPrefix(name, "http_server_") })
	maps.Copy(values, mux.Vars(r))
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	values["http_server_remote_ip"], values["http_server_user_agent"] = cmp.Or(host, r.RemoteAddr), r.UserAgent()
	values["http_server_request_path"], values["http_server_verb"] = r.URL.Path, r.Method
	if r.TLS != nil {
		values["http_server_tls_version"] = strings.Replace(tls.VersionName(r.TLS.Version), " ", "v", 1)
		values["http_server_tls_cipher_suite"] = tls.CipherSuiteName(r.TLS.CipherSuite)
	}
	return localMeta(values)
}
