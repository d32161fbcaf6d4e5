package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cacheprof/cacheprof/internal/script"
)

// A Conn is a session with a Server. It must be closed.
type Conn struct {
	pg     *pgconn.PgConn
	server *Server
}

// Connect starts a session as the superuser.
func (s *Server) Connect() (*Conn, error) {
	conn, err := s.connect()
	if err != nil {
		return nil, s.explain(err)
	}
	if backend, err := os.FindProcess(conn.PID()); err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.backends = append(s.backends, backend)
	}
	return conn, nil
}

func (s *Server) connect() (*Conn, error) {
	config, err := pgconn.ParseConfig("host=/ user=postgres dbname=postgres passfile=/dev/null client_encoding=UTF8")
	if err != nil {
		return nil, err
	}
	config.DialFunc = s.dial
	pg, err := pgconn.ConnectConfig(s.ctx, config)
	return &Conn{pg, s}, err
}

// dial reaches the socket by a short path, however long its folder's is.
func (s *Server) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	dir, err := s.cluster.open(".", os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return new(net.Dialer).DialContext(ctx, "unix", fmt.Sprintf("/proc/self/fd/%d/.s.PGSQL.5432", dir.Fd()))
}

// isStarting reports whether a failure to connect may pass.
func isStarting(err error) bool {
	const cannotConnectNow = "57P03"
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return false
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return !ok || refusal.Code == cannotConnectNow
}

// PID returns the backend's.
func (c *Conn) PID() int { return int(c.pg.PID()) }

// Major returns the server's major version.
func (c *Conn) Major() (major int) {
	_, _ = fmt.Sscanf(c.pg.ParameterStatus("server_version"), "%d", &major) // Every server sends it.
	return major
}

// Close ends the session.
func (c *Conn) Close() error { return c.pg.Close(c.server.ctx) }

// Rows runs one of cacheprof's own queries, and returns its rows as text.
func (c *Conn) Rows(sql string) ([][]string, error) {
	var rows [][]string
	err := c.send(script.Statement{SQL: sql}, func(values [][]byte) {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
		}
		rows = append(rows, row)
	})
	return rows, c.describe(err)
}

// Scan runs one of cacheprof's own queries, and reads the numbers in its one row.
func (c *Conn) Scan(sql string, numbers ...any) error {
	rows, err := c.Rows(sql)
	if err == nil {
		_, err = fmt.Sscan(strings.Join(rows[0], " "), numbers...)
	}
	return err
}

// Run runs a script, and keeps none of its rows.
func (c *Conn) Run(s *script.Script) error {
	return c.RunEach(s, func(statement script.Statement, send Send) error { return send(statement, nil) })
}

// Send runs a statement. It hands each row to a function, if there is one, that must not keep the values.
type Send func(statement script.Statement, row func(values [][]byte)) error

// RunEach lets a function run each statement of a script. An error says where the server found fault.
func (c *Conn) RunEach(s *script.Script, run func(script.Statement, Send) error) error {
	send := func(statement script.Statement, row func([][]byte)) error {
		err := c.send(statement, row)
		if err == nil {
			return nil
		}
		line := statement.Line
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
			line = statement.LineOf(int(refusal.Position))
		}
		return fmt.Errorf("%s:%d: %w", s.Name, line, c.describe(err))
	}
	for _, statement := range s.Statements {
		if err := run(statement, send); err != nil {
			return err
		}
	}
	if c.pg.TxStatus() != 'I' {
		return fmt.Errorf("%s leaves a transaction open; end it with COMMIT or ROLLBACK", s.Name)
	}
	return nil
}

func (c *Conn) send(statement script.Statement, row func([][]byte)) error {
	ctx := c.server.ctx
	if statement.FromStdin {
		_, err := c.pg.CopyFrom(ctx, strings.NewReader(statement.Data), statement.SQL)
		return err
	}
	results := c.pg.Exec(ctx, statement.SQL)
	for row != nil && results.NextResult() {
		rows := results.ResultReader()
		for rows.NextRow() {
			row(rows.Values())
		}
	}
	return results.Close()
}

// describe words an error as psql does.
func (c *Conn) describe(err error) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	case !ok:
		return c.server.explain(err)
	}
	text := refusal.Severity + ": " + refusal.Message
	for _, part := range [][2]string{{"DETAIL", refusal.Detail}, {"HINT", refusal.Hint}, {"CONTEXT", refusal.Where}} {
		if part[1] != "" {
			text += "\n" + part[0] + ": " + part[1]
		}
	}
	return errors.New(text)
}
