package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// DebianPostgres returns the prefix of the distribution's server.
func DebianPostgres(t testing.TB) string {
	t.Helper()
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if len(servers) == 0 {
		Skip(t, "needs Debian's postgresql package")
	}
	return filepath.Dir(filepath.Dir(servers[len(servers)-1]))
}

// CondaPostgres returns the prefix of conda-forge's server, which is newer
// than Debian's and has no frame pointers.
func CondaPostgres(t testing.TB) string {
	t.Helper()
	prefix := os.Getenv("CACHEPROF_TEST_PG_PREFIX")
	if _, err := os.Stat(filepath.Join(prefix, "bin", "postgres")); prefix == "" || err != nil {
		Skip(t, "needs PostgreSQL 18 or later in CACHEPROF_TEST_PG_PREFIX")
	}
	return prefix
}

// Server is a scratch PostgreSQL server that ends with the test.
type Server struct {
	Prefix string
	// Socket is the folder of its Unix socket. The superuser and the database are "postgres".
	Socket string
	// Data is the cluster's folder.
	Data string
	// PID is the postmaster's.
	PID int
}

// Postgres starts a server without autovacuum or fsync. Settings are NAME=VALUE.
func Postgres(t testing.TB, prefix string, settings ...string) *Server {
	t.Helper()
	dir := nobodysDir(t)
	s := &Server{Prefix: prefix, Socket: dir, Data: filepath.Join(dir, "data")}
	output(t, asNobody(dir, s.program("initdb"),
		"--no-sync", "--no-locale", "--encoding=UTF8", "--username=postgres", s.Data))

	args := []string{"-D", s.Data, "-k", dir}
	for _, setting := range append([]string{"listen_addresses=", "autovacuum=off", "fsync=off"}, settings...) {
		args = append(args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()
	postmaster := asNobody(dir, s.program("postgres"), args...)
	postmaster.Stderr = log
	postmaster.SysProcAttr.Pdeathsig = syscall.SIGQUIT
	must(t, postmaster.Start())
	s.PID = postmaster.Process.Pid
	t.Cleanup(func() {
		_ = postmaster.Process.Signal(syscall.SIGQUIT)
		_ = postmaster.Wait()
	})

	deadline := time.Now().Add(time.Minute)
	for s.Client("pg_isready").Run() != nil {
		if time.Now().After(deadline) {
			text, _ := os.ReadFile(log.Name())
			t.Fatalf("PostgreSQL did not start:\n%s", text)
		}
		time.Sleep(50 * time.Millisecond)
	}
	return s
}

// Client prepares one of the server's client programs, such as pgbench, to connect to it.
func (s *Server) Client(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(s.program(name), args...)
	cmd.Env = append(os.Environ(),
		"PGHOST="+s.Socket, "PGPORT=5432", "PGUSER=postgres", "PGDATABASE=postgres", "PGCLIENTENCODING=UTF8")
	return cmd
}

// SQL runs a psql script in one session and returns its rows, with | between columns.
func (s *Server) SQL(t testing.TB, script string) string {
	t.Helper()
	psql := s.Client("psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1")
	psql.Stdin = strings.NewReader(script)
	return output(t, psql)
}

// RelationFile writes a table out and returns the path of its first segment.
func (s *Server) RelationFile(t testing.TB, table string) string {
	t.Helper()
	return filepath.Join(s.Data, s.SQL(t, "checkpoint; select pg_relation_filepath('"+table+"')"))
}

func (s *Server) program(name string) string { return filepath.Join(s.Prefix, "bin", name) }
