package postgres

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// tag starts each statement that takes locks, so that its session can be recognized.
const tag = "/* brume */ "

// A session is the connection to the database. It keeps nothing on the server from one transaction to the next, so a
// pooler may lie between.
type session struct {
	config  *pgconn.Config
	timeout time.Duration
	// conn is nil until connect, and after close.
	conn *pgconn.PgConn
}

func (s *session) connect(ctx context.Context) (err error) {
	s.close(ctx)
	limited, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if s.conn, err = pgconn.ConnectConfig(limited, s.config); err != nil {
		return err
	}
	s.endAbandoned(ctx)
	return nil
}

// endAbandoned ends the transactions that lost their Brume to a dead link or a power cut. The server would wait hours
// for the rest of their rows, and their locks would stop those rows from being sent again. Ending a live one is safe
// too.
func (s *session) endAbandoned(ctx context.Context) {
	// Where this is forbidden, the server's keepalives must do. A lost connection fails the next statement.
	_, _ = s.query(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE usename = session_user AND datname = current_database() AND left(query, length($1)) = $1
		AND wait_event = 'ClientRead' AND xact_start < now() - $2::interval`,
		tag, fmt.Sprint(s.timeout.Milliseconds(), " ms"))
}

// query returns the rows of one statement, with "" for null.
func (s *session) query(ctx context.Context, sql string, args ...string) (rows [][]string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = []byte(arg)
	}
	result := s.conn.ExecParams(ctx, sql, params, nil, nil, nil)
	for result.NextRow() {
		var row []string
		for _, value := range result.Values() {
			row = append(row, string(value))
		}
		rows = append(rows, row)
	}
	_, err := result.Close()
	return rows, err
}

// define makes or alters a table. Gateways take turns at that, since IF NOT EXISTS alone fails in a race. It gives up
// on a lock soon, because the table's readers queue behind it.
func (s *session) define(ctx context.Context, sql string) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	const turn = "SET LOCAL lock_timeout = '2s'; SELECT pg_advisory_xact_lock(x'6272756d65'::bigint); " // "brume"
	return s.conn.Exec(ctx, tag+turn+sql).Close()
}

func (s *session) close(ctx context.Context) {
	if s.conn != nil {
		ctx, cancel := context.WithTimeout(ctx, s.timeout)
		defer cancel()
		_ = s.conn.Close(ctx) // Nothing is in flight.
		s.conn = nil
	}
}

// String names the database for messages.
func (s *session) String() string {
	return "PostgreSQL at " + net.JoinHostPort(s.config.Host, strconv.Itoa(int(s.config.Port)))
}

// maxName is the length in bytes to which PostgreSQL cuts a name.
const maxName = 63

func checkName(name string) error {
	if name == "" || len(name) > maxName || strings.Contains(name, "\x00") {
		return fmt.Errorf("%.100q cannot be a name in PostgreSQL, which takes 1 to %d bytes and no NUL", name, maxName)
	}
	return nil
}

// identifier quotes a name, which may have several parts.
func identifier(parts ...string) string { return quoteEach(parts, ".") }

// identifiers quotes a list of names.
func identifiers(names []string) string { return quoteEach(names, ", ") }

func quoteEach(names []string, between string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return strings.Join(quoted, between)
}

// literal quotes text, whatever standard_conforming_strings is.
func literal(text string) string {
	return "E'" + strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), "'", "''") + "'"
}
