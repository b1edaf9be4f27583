package api

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
)

const (
	defaultLetters = 100
	// maxLetters bounds a page of dead letters, and the numbers in a filter.
	maxLetters = 1000
	// maxRepairBody has room for that many numbers.
	maxRepairBody = 64 << 10
)

// findOwned is findPipeline that, in a mesh, names the member to ask instead.
func (s *Server) findOwned(r *http.Request) (*monitor, error) {
	m, err := s.findPipeline(r)
	if err == nil || s.mesh == nil {
		return m, err
	}
	mesh := s.mesh.Describe()
	for _, p := range mesh.Pipelines {
		if p.Name == r.PathValue("pipeline") && p.Owner != "" && p.Owner != mesh.Node {
			return nil, &client.Error{
				Status: http.StatusMisdirectedRequest, Host: p.Owner,
				Message: fmt.Sprintf("this member has only a copy of %s; %s runs it, so ask there", p.Name, p.Owner),
			}
		}
	}
	return nil, err
}

// readStrictly reads a JSON object, and refuses fields that it does not know: a misspelt filter would pick everything.
func readStrictly[T any](r *http.Request, example string, optional bool) (body T, _ error) {
	text, err := readBody(r, "the body", maxRepairBody)
	if text = bytes.TrimSpace(text); err != nil || optional && len(text) == 0 {
		return body, err
	}
	if !json.Valid(text) || text[0] != '{' {
		return body, failure(http.StatusBadRequest, "the body is not a JSON object; send one like %s", example)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, failure(http.StatusBadRequest, "the body: %.200s; send one like %s",
			strings.TrimPrefix(err.Error(), "json: "), example)
	}
	return body, nil
}

func parseLetterQuery(text string) (q client.LetterQuery, _ error) {
	values, err := url.ParseQuery(text)
	if err != nil {
		return q, failure(http.StatusBadRequest, "the query: %.200v", err)
	}
	const number, flag, instant = "a whole number", "true or false", "a time like 2026-03-01T06:00:00Z"
	q.Limit = defaultLetters
	for name, all := range values {
		for _, value := range all {
			var n uint64
			var want string
			switch name {
			case "node":
				q.Node = value
			case "key":
				q.Key = value
			case "error":
				q.Error = value
			case "number":
				n, err = strconv.ParseUint(value, 10, 63)
				q.Numbers, want = append(q.Numbers, int64(n)), number
			case "through":
				n, err = strconv.ParseUint(value, 10, 63)
				q.Through, want = int64(n), number
			case "cursor":
				n, err = strconv.ParseUint(value, 10, 63)
				q.Cursor, want = int64(n), number
			case "max_payload":
				n, err = strconv.ParseUint(value, 10, 31)
				q.MaxPayload, want = int(n), number
			case "limit":
				if q.Limit, err = wholeNumber(name, value, maxLetters); err != nil {
					return q, err
				}
			case "late":
				q.Late, want = new(bool), flag
				*q.Late, err = strconv.ParseBool(value)
			case "newest":
				q.Newest, err = strconv.ParseBool(value)
				want = flag
			case "since":
				err, want = q.Since.UnmarshalText([]byte(value)), instant
			case "until":
				err, want = q.Until.UnmarshalText([]byte(value)), instant
			default:
				return q, failure(http.StatusBadRequest, "there is no parameter %.40q; /v1/openapi.json lists them",
					name)
			}
			if err != nil {
				return q, failure(http.StatusBadRequest, "%s is %.40q; give %s", name, value, want)
			}
		}
	}
	return q, nil
}

// checkFilter puts a filter in the store's terms.
func checkFilter(live *app.Live, f client.LetterFilter) (admin.Filter, error) {
	checked := admin.Filter{
		Node: f.Node, Key: f.Key, Cause: f.Error, Late: f.Late, Since: f.Since, Until: f.Until,
		Through: uint64(f.Through),
	}
	if f.Numbers != nil && (len(f.Numbers) == 0 || len(f.Numbers) > maxLetters) {
		return checked, failure(http.StatusBadRequest, "there are %d numbers; give from 1 to %d, or choose by a filter",
			len(f.Numbers), maxLetters)
	}
	if lowest := slices.Min(append([]int64{f.Through}, f.Numbers...)); lowest < 0 {
		return checked, failure(http.StatusBadRequest, "%d is not the number of a dead letter", lowest)
	}
	for _, number := range f.Numbers {
		checked.Numbers = append(checked.Numbers, uint64(number))
	}
	if f.Node == "" || app.KindOf(live.Spec, f.Node) != "" {
		return checked, nil
	}
	// Letters outlast their nodes.
	if _, has := live.Status().Letters[f.Node]; has {
		return checked, nil
	}
	_, err := indexOf("node", f.Node, app.NodeNames(live.Spec))
	return checked, err
}

func getDeadLetters(m *monitor, r *http.Request) (client.DeadLetters, error) {
	live, answer := m.Live(), client.DeadLetters{Letters: []client.DeadLetter{}}
	q, err := parseLetterQuery(r.URL.RawQuery)
	if err != nil {
		return answer, err
	}
	filter, err := checkFilter(live, q.LetterFilter)
	if err != nil {
		return answer, err
	}
	page, err := live.Letters(app.LetterQuery{
		Filter: filter, Cursor: uint64(q.Cursor), NewestFirst: q.Newest, Limit: q.Limit,
	})
	for _, letter := range page.Letters {
		answer.Letters = append(answer.Letters, describeLetter(letter, q.MaxPayload))
	}
	answer.Next, answer.Elsewhere = int64(page.Next), live.Elsewhere()
	return answer, err
}

func describeLetter(l app.Letter, maxPayload int) client.DeadLetter {
	d := client.DeadLetter{
		Number: int64(l.Number), FailedAt: time.Unix(0, l.At).UTC(), Node: l.Node, Error: l.Cause, Origin: l.Origin,
		Key: string(l.Key), Size: len(l.Payload), Late: l.Late(), Replayable: !l.Partial,
	}
	if l.Time != record.NoTime {
		d.Time = time.Unix(0, l.Time).UTC()
	}
	shown := l.Payload
	if maxPayload > 0 {
		shown = shown[:min(len(shown), maxPayload)]
	}
	if utf8.Valid(l.Payload) {
		d.Payload = strings.ToValidUTF8(string(shown), "") // The cut may have halved a character.
	} else {
		d.PayloadBase64 = base64.StdEncoding.EncodeToString(shown)
	}
	return d
}

// repair is not a change that waits for others: it may take minutes, and a pause or a reload must be able to end it.
func repair(live *app.Live, r *http.Request, how runner.Repair) (done runner.Repaired, _ error) {
	body, err := readStrictly[client.LetterFilter](r, `{"node": "sensors"}, or {} for all`, false)
	if err != nil {
		return done, err
	}
	filter, err := checkFilter(live, body)
	if err != nil {
		return done, err
	}
	if done, err = live.Repair(r.Context(), how, filter); err != nil && done.Done > 0 {
		answer := describeError(err)
		answer.Message += fmt.Sprintf("; %d dead letters were done before that", done.Done)
		return done, answer
	}
	return done, err
}

func replayLetters(m *monitor, r *http.Request) (client.Replayed, error) {
	live := m.Live()
	done, err := repair(live, r, runner.Replay)
	return client.Replayed{
		Replayed: done.Done, FailedAgain: done.FailedAgain, Left: done.Left, Elsewhere: live.Elsewhere(),
	}, err
}

func discardLetters(m *monitor, r *http.Request) (client.Discarded, error) {
	live := m.Live()
	done, err := repair(live, r, runner.Discard)
	return client.Discarded{Discarded: done.Done, Elsewhere: live.Elsewhere()}, err
}

// reloadBy makes a route of a reload, or of its check.
func reloadBy(
	run func(*app.Pipeline, context.Context, admin.Edits) error,
) func(*monitor, *http.Request) (client.Pipeline, error) {
	const example = `{"keep": ["edges"], "rename": [{"from": "a", "to": "b"}]}`
	return func(m *monitor, r *http.Request) (client.Pipeline, error) {
		body, wrong := readStrictly[client.Reload](r, example, true)
		edits := admin.Edits{Drop: body.Drop, Keep: body.Keep}
		for _, renaming := range body.Rename {
			edits.Rename = append(edits.Rename, admin.Renaming{From: renaming.From, To: renaming.To})
		}
		return m.change(r.Context(), func(*app.Live) error {
			if wrong != nil {
				return wrong
			}
			return run(m.Pipeline, r.Context(), edits)
		})
	}
}

// decisionsIn returns what a refused reload needs to be told.
func decisionsIn(err error) (all []client.Decision) {
	undecided, ok := errors.AsType[*app.Undecided](err)
	if !ok {
		return nil
	}
	for _, d := range undecided.Decisions {
		choices := []string{"drop"}
		if d.Keep {
			choices = []string{"keep", "drop"}
		} else if len(d.RenameTo) > 0 {
			choices = []string{"rename", "drop"}
		}
		all = append(all, client.Decision{Node: d.Node, Kind: string(d.Kind), Choices: choices, RenameTo: d.RenameTo})
	}
	return all
}
