package ua

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// An endpoint is one way in that a server offers. Its own URL is not used, since that often has a name or an address
// that only the server's side of the network knows.
type endpoint struct {
	certificate []byte
	mode        Mode
	policyURI   string
	logins      []login
}

// A login is a UserTokenPolicy.
type login struct {
	id   string
	kind loginKind
	// policyURI says how the secret is protected. If it is empty, the endpoint's does.
	policyURI string
}

type loginKind uint32

const (
	anonymous loginKind = iota
	withPassword
	withCertificate
)

func (k loginKind) String() string {
	return [...]string{"anonymous", "password", "certificate", "token"}[min(k, 3)]
}

// maxOffers bounds the endpoints that are considered, and the logins of each.
const maxOffers = 256

func (r *reader) endpoints() (list []endpoint) {
	r.each(func() {
		r.bytes() // Its URL, and then the description of the application.
		_, _, _, _, _, _ = r.bytes(), r.bytes(), r.localized(), r.u32(), r.bytes(), r.bytes()
		r.skipTexts()
		e := endpoint{certificate: r.bytes(), mode: Mode(r.u32()), policyURI: r.text()}
		r.each(func() {
			id, kind, _, _, policyURI := r.text(), r.u32(), r.bytes(), r.bytes(), r.text()
			if len(e.logins) < maxOffers {
				e.logins = append(e.logins, login{id, loginKind(kind), policyURI})
			}
		})
		transport, _ := r.text(), r.u8()
		if len(list) < maxOffers && !strings.Contains(transport, "/https-") && !strings.Contains(transport, "/wss-") {
			list = append(list, e)
		}
	})
	return list
}

// discover asks for the server's endpoints over a channel without security, as every client must.
func discover(ctx context.Context, config *Config) ([]endpoint, error) {
	c, err := dial(ctx, config.URL, security{mode: None}, config.Timeout)
	if err != nil {
		return nil, err
	}
	defer c.close(ctx)
	r, err := c.call(ctx, getEndpoints, NodeID{}, writer{}.text(config.URL).null().null(), 0)
	if err != nil {
		return nil, err
	}
	return r.endpoints(), r.err
}

// A ModeError says that the server has no endpoint of the mode with a policy that is still safe.
type ModeError struct {
	// Usable are the modes that it does offer so, and Others the names of its other policies.
	Usable []Mode
	Others []string
}

func (e *ModeError) Error() string { return "the server does not offer that security" }

// choose returns the endpoint of that mode with the best policy.
func choose(endpoints []endpoint, mode Mode) (best endpoint, err error) {
	refusal, bestRank := &ModeError{}, len(policies)
	for _, e := range endpoints {
		rank := slices.IndexFunc(policies, func(p policy) bool { return policyPrefix+p.name == e.policyURI })
		switch {
		case e.mode < None || e.mode > Encrypt:
		case rank < 0 && e.mode != None:
			refusal.Others = append(refusal.Others, fmt.Sprintf("%.60q", strings.TrimPrefix(e.policyURI, policyPrefix)))
		case e.mode != mode:
			refusal.Usable = append(refusal.Usable, e.mode)
		case rank < bestRank:
			best, bestRank = e, rank
		}
	}
	if best.mode != mode {
		slices.Sort(refusal.Usable)
		slices.Sort(refusal.Others)
		return best, &ModeError{slices.Compact(refusal.Usable), slices.Compact(refusal.Others)}
	}
	return best, nil
}
