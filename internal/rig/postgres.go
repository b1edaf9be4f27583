package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/brume-edge/brume/internal/must"
)

// PostgresPassword is that of the role brume, which owns the database plant and has no other privilege.
const PostgresPassword = "plant-s3cret"

// PostgresOptions configure a server. The zero value has PostgreSQL's defaults, and no TLS.
type PostgresOptions struct {
	// Config holds further lines of postgresql.conf.
	Config []string
	// Certs, if set, makes the server refuse plain connections, and let the role "client" in by its certificate.
	Certs *Certs
}

// Postgres is a real PostgreSQL server on a loopback port. One goroutine controls it, and any may query it.
type Postgres struct {
	// Addr is host:port. It stays the same over restarts.
	Addr string

	bin, dir string
	// owner is whom it runs as, since it refuses to run as root. It is nil for the present user.
	owner   *syscall.Credential
	process *Process
}

// StartPostgres starts a server that ends with the test.
func StartPostgres(t testing.TB, options PostgresOptions) *Postgres {
	t.Helper()
	NeedPostgres(t)
	p := must.Get(NewPostgres(options))(t)
	t.Cleanup(p.Close)
	return p
}

// NeedPostgres is Need for the server's programs.
func NeedPostgres(t testing.TB) {
	t.Helper()
	if _, err := findPostgres(); err != nil {
		Missing(t, err.Error())
	}
}

// findPostgres returns the folder of the server's programs, which Debian keeps off the PATH.
func findPostgres() (string, error) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	slices.Reverse(debian)
	for _, name := range append(debian, "initdb") {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Dir(path), nil
		}
	}
	return "", errors.New("postgresql is not installed")
}

// NewPostgres starts a server and waits until it answers. The caller closes it.
func NewPostgres(options PostgresOptions) (_ *Postgres, err error) {
	p := &Postgres{}
	if p.bin, err = findPostgres(); err != nil {
		return nil, err
	}
	if p.dir, err = os.MkdirTemp("", "postgres"); err != nil {
		return nil, err
	}
	if err = p.initialize(options); err == nil {
		err = p.Start()
	}
	for _, sql := range []string{
		"CREATE ROLE brume LOGIN PASSWORD '" + PostgresPassword + "'", "CREATE DATABASE plant OWNER brume",
	} {
		if err == nil {
			_, err = query(p.adminURL("postgres"), sql)
		}
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Postgres) initialize(options PostgresOptions) (err error) {
	if os.Getuid() == 0 {
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return err
		}
		id, _ := strconv.ParseUint(nobody.Uid, 10, 32)
		p.owner = &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}
	}
	if err := p.own(p.dir); err != nil {
		return err
	}
	initdb := p.command("initdb", "-D", ".", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, out)
	}
	if p.Addr, err = FreeAddr(); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(p.Addr)
	config := []string{
		"listen_addresses = '127.0.0.1'", "port = " + port, "unix_socket_directories = ''", "timezone = 'UTC'",
		// A killed server would leave POSIX segments behind.
		"dynamic_shared_memory_type = mmap",
	}
	access := []string{"host all postgres 127.0.0.1/32 trust", "host all all 127.0.0.1/32 scram-sha-256"}
	if c := options.Certs; c != nil {
		config = append(config, "ssl = on", "ssl_ca_file = 'root.crt'")
		access = append(access[:1], "hostssl all client 127.0.0.1/32 cert",
			"hostssl all all 127.0.0.1/32 scram-sha-256")
		for name, from := range map[string]string{
			"root.crt": c.CAFile, "server.crt": c.ServerCertFile, "server.key": c.ServerKeyFile,
		} {
			pem, readErr := os.ReadFile(from)
			err = errors.Join(err, readErr, p.write(name, string(pem)))
		}
	}
	return errors.Join(err,
		p.write("postgresql.conf", append(config, options.Config...)...), p.write("pg_hba.conf", access...))
}

func (p *Postgres) write(name string, lines ...string) error {
	path := filepath.Join(p.dir, name)
	return errors.Join(os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600), p.own(path))
}

func (p *Postgres) own(path string) error {
	if p.owner == nil {
		return nil
	}
	return os.Chown(path, int(p.owner.Uid), int(p.owner.Gid))
}

// Program returns the path of one of PostgreSQL's programs, such as psql.
func (p *Postgres) Program(name string) string { return filepath.Join(p.bin, name) }

func (p *Postgres) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(p.Program(name), args...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	return cmd
}

// URL returns the address of the database plant, for the role brume.
func (p *Postgres) URL() string { return p.URLAt(p.Addr) }

// URLAt is URL by way of another host:port, such as a Proxy's.
func (p *Postgres) URLAt(addr string) string {
	return "postgres://brume:" + PostgresPassword + "@" + addr + "/plant"
}

func (p *Postgres) adminURL(database string) string {
	return "postgres://postgres@" + p.Addr + "/" + database + "?sslmode=disable"
}

// Query runs statements in the database plant as the role brume. It returns the last one's rows as psql -At prints
// them, with | between the columns, but with NULL for null.
func (p *Postgres) Query(sql string) ([]string, error) { return p.Admin("SET ROLE brume; " + sql) }

// Admin is Query as the superuser.
func (p *Postgres) Admin(sql string) ([]string, error) { return query(p.adminURL("plant"), sql) }

func query(url, sql string) (rows []string, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, err
	}
	for _, row := range results[len(results)-1].Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = string(cell); cell == nil {
				cells[i] = "NULL"
			}
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
	return rows, nil
}

// Start starts a stopped server again, on the same port, and waits until it has recovered.
func (p *Postgres) Start() (err error) {
	if p.process != nil {
		return errors.New("postgres is already running")
	}
	if p.process, err = Start(p.command("postgres", "-D", ".")); err != nil {
		return err
	}
	Until(func() bool {
		select {
		case <-p.process.Done():
			err = errors.New("postgres exited")
			return true
		default:
			_, err = query(p.adminURL("postgres"), "SELECT 1")
			return err == nil
		}
	})
	if err != nil {
		return fmt.Errorf("%w:\n%s", err, &p.process.Stderr)
	}
	return nil
}

// Stop ends the server in good order.
func (p *Postgres) Stop() { p.end(syscall.SIGINT) }

// Kill sends SIGKILL to the server and to each of its processes.
func (p *Postgres) Kill() {
	if p.process == nil {
		return
	}
	// Each has a session of its own, so there is no group to signal. While it is stopped, the server starts no more.
	if server := p.process.Cmd.Process; server.Signal(syscall.SIGSTOP) == nil {
		for _, child := range childrenOf(server.Pid) {
			_ = syscall.Kill(child, syscall.SIGKILL) // It may have ended already.
		}
	}
	p.end(syscall.SIGKILL)
}

// childrenOf finds none without /proc. They then end by themselves, once they miss their parent.
func childrenOf(parent int) (children []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		afterName := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(afterName) > 1 && afterName[1] == strconv.Itoa(parent) {
			child, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			children = append(children, child)
		}
	}
	return children
}

// Close ends the server and removes its files.
func (p *Postgres) Close() {
	p.end(syscall.SIGQUIT) // This frees its shared memory, and writes nothing.
	_ = os.RemoveAll(p.dir)
}

// end returns once all of the server's processes have gone, since they share the pipe of its log.
func (p *Postgres) end(signal os.Signal) {
	if p.process != nil {
		_, _ = p.process.Stop(signal) // It is killed if it does not heed the signal.
		p.process = nil
	}
}
