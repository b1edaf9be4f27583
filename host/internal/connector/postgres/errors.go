package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// The SQLSTATEs that are told apart.
const (
	notInEncoding     = "22P05"
	notNullViolation  = "23502"
	wrongPassword     = "28P01"
	noSuchDatabase    = "3D000"
	generatedAlways   = "428C9"
	forbidden         = "42501"
	noSuchUniqueIndex = "42P10"
	tooManyColumns    = "54011"
)

// serverError returns what the server said, which is empty if err is not from there.
func serverError(err error) *pgconn.PgError {
	if said, ok := errors.AsType[*pgconn.PgError](err); ok {
		return said
	}
	return new(pgconn.PgError)
}

// blamesRow reports whether the server has refused a transaction for the sake of a row in it.
func blamesRow(err error) bool {
	said := serverError(err)
	switch code := said.Code; code[:min(len(code), 2)] {
	case "22", "23", "44", "54", "P0": // A value, a constraint, a view's check, a size, and a trigger's exception.
		return true
	default: // Row-level security shares its code with a missing privilege.
		return code == generatedAlways || code == forbidden && said.Routine == "ExecWithCheckOptions"
	}
}

func timedOut(err error) bool { return errors.Is(err, context.DeadlineExceeded) || pgconn.Timeout(err) }

// reason words an error on one line, with the server's detail. That may quote a whole row, so it is cut.
func reason(err error) string {
	said := serverError(err)
	if dial, ok := errors.AsType[*net.OpError](err); ok && said.Code == "" && dial.Op == "dial" {
		return dial.Err.Error() // pgconn repeats it for each way in which it tried.
	}
	if said.Code == "" {
		return strings.Join(strings.Fields(err.Error()), " ")
	}
	text := fmt.Sprintf("%.500s (SQLSTATE %s)", said.Message, said.Code)
	if said.Detail != "" {
		text += fmt.Sprintf(": %.500s", strings.TrimSuffix(said.Detail, "."))
	}
	return text
}

// A remedied error is ready to be shown.
type remedied struct{ error }

func withRemedy(err error, format string, args ...any) error {
	return remedied{fmt.Errorf("%s; %s", reason(err), fmt.Sprintf(format, args...))}
}

// explain says where a failure that holds the backlog lies, and what to do about it.
func (out *output) explain(err error) error {
	switch code := serverError(err).Code; {
	case errors.As(err, new(remedied)):
	case timedOut(err):
		err = fmt.Errorf("no answer within %s", out.db.timeout)
	case code == wrongPassword:
		err = withRemedy(err, "check the user and the password")
	case code == noSuchDatabase:
		err = withRemedy(err, "create the database, or correct the url")
	case code == noSuchUniqueIndex && len(out.table.upsertOn) > 0:
		err = withRemedy(err, "upsert_on needs one: CREATE UNIQUE INDEX ON %s (%s)",
			out.table, identifiers(names(out.table.keys)))
	default:
		err = errors.New(reason(err))
	}
	return out.env.Redacted(fmt.Errorf("%s: %w", out.db, err))
}
