package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/internal/script"
)

// A Conn is a session with a Server. It must be closed.
type Conn struct {
	pg       *pgconn.PgConn
	server   *Server
	warnings []string
	copyRow  [1][]byte // saves an allocation for each line of a COPY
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
	conn := &Conn{server: s}
	config.DialFunc = s.dial
	config.OnNotice = conn.noteWarning
	conn.pg, err = pgconn.ConnectConfig(s.ctx, config)
	return conn, err
}

// dial reaches the socket by a short path, however long its folder's is.
func (s *Server) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	dir, err := s.cluster.open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return new(net.Dialer).DialContext(ctx, "unix", fmt.Sprintf("/proc/self/fd/%d/.s.PGSQL.5432", dir.Fd()))
}

// isStarting reports whether a failure to connect may only mean that the server is not ready yet.
func isStarting(err error) bool {
	const cannotConnectNow = "57P03"
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return false
	}
	serverErr, ok := errors.AsType[*pgconn.PgError](err)
	return !ok || serverErr.Code == cannotConnectNow
}

// PID returns the backend's process ID.
func (c *Conn) PID() int { return int(c.pg.PID()) }

// Major returns the server's major version.
func (c *Conn) Major() (major int) {
	_, _ = fmt.Sscanf(c.pg.ParameterStatus("server_version"), "%d", &major) // Every server sends it.
	return major
}

// Close ends the session.
func (c *Conn) Close() error { return c.pg.Close(c.server.ctx) }

// Warnings returns the first few different warnings that the server has sent in this session.
func (c *Conn) Warnings() []string { return c.warnings }

func (c *Conn) noteWarning(_ *pgconn.PgConn, notice *pgconn.Notice) {
	const maxWarnings = 3
	if notice.SeverityUnlocalized != "WARNING" || len(c.warnings) == maxWarnings {
		return
	}
	if text := render.MaskSecrets(notice.Message); !slices.Contains(c.warnings, text) {
		c.warnings = append(c.warnings, text)
	}
}

// A Receiver takes what a statement returns.
type Receiver interface {
	// Row must not keep the values. A NULL is nil. A line of COPY ... TO stdout is a row of one value.
	Row(values [][]byte)
	// Complete gets the command tag, such as "DELETE 5".
	Complete(tag pgconn.CommandTag)
}

// TextRows is a Receiver that keeps every row. A NULL becomes an empty string.
type TextRows [][]string

// Row implements Receiver.
func (t *TextRows) Row(values [][]byte) {
	row := make([]string, len(values))
	for i, value := range values {
		row[i] = string(value)
	}
	*t = append(*t, row)
}

// Complete implements Receiver.
func (*TextRows) Complete(pgconn.CommandTag) {}

// Discard is a Receiver that keeps nothing.
var Discard Receiver = discard{}

type discard struct{}

func (discard) Row([][]byte)               {}
func (discard) Complete(pgconn.CommandTag) {}

// Exec runs cacheprof's own SQL, each string in a transaction of its own, up to the first error.
func (c *Conn) Exec(statements ...string) error {
	for _, sql := range statements {
		if err := c.send(script.Statement{SQL: sql}, Discard); err != nil {
			return c.describe(err)
		}
	}
	return nil
}

// Rows runs one of cacheprof's own queries, and returns its rows.
func (c *Conn) Rows(sql string) (rows TextRows, err error) {
	err = c.send(script.Statement{SQL: sql}, &rows)
	return rows, c.describe(err)
}

// Column runs one of cacheprof's own queries, and returns the first value of each row.
func (c *Conn) Column(sql string) (values []string, err error) {
	rows, err := c.Rows(sql)
	for _, row := range rows {
		values = append(values, row[0])
	}
	return values, err
}

// Scan runs one of cacheprof's own queries, and parses its one row as fmt.Sscan does.
func (c *Conn) Scan(sql string, values ...any) error {
	rows, err := c.Rows(sql)
	if err == nil {
		_, err = fmt.Sscan(strings.Join(rows[0], " "), values...)
	}
	return err
}

// Run runs a script, and keeps none of its rows.
func (c *Conn) Run(s *script.Script) error {
	return c.RunEach(s, func(statement script.Statement, send Send) error { return send(statement, Discard) })
}

// Send runs one statement of a script.
type Send func(script.Statement, Receiver) error

// noTransactionTimeout starts every dump since PostgreSQL 17. Older servers lack both the setting and the timeout.
const noTransactionTimeout = "SET transaction_timeout = 0"

// RunEach lets a function run each statement of a script. A server's error gets the script's name and line.
func (c *Conn) RunEach(s *script.Script, run func(script.Statement, Send) error) error {
	send := func(statement script.Statement, to Receiver) error {
		if statement.SQL == noTransactionTimeout && c.Major() < 17 {
			return nil
		}
		err := c.send(statement, to)
		if err == nil {
			return nil
		}
		line := statement.Line
		if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok {
			line = statement.LineOf(int(serverErr.Position))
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

// send reads the server's messages itself, because pgconn's Exec drops the rows of COPY ... TO stdout.
func (c *Conn) send(statement script.Statement, to Receiver) error {
	if statement.FromStdin {
		tag, err := c.pg.CopyFrom(c.server.ctx, strings.NewReader(statement.Data), statement.SQL)
		to.Complete(tag)
		return err
	}
	frontend := c.pg.Frontend()
	frontend.SendQuery(&pgproto3.Query{String: statement.SQL})
	if err := frontend.Flush(); err != nil {
		return err
	}
	var serverErr error
	for {
		// Watching a context for each row would cost time on the query's clock.
		// The server's context ends the server, and with it this read.
		message, err := c.pg.ReceiveMessage(context.Background())
		if err != nil {
			return err
		}
		switch m := message.(type) {
		case *pgproto3.DataRow:
			to.Row(m.Values)
		case *pgproto3.CopyData:
			c.copyRow[0] = m.Data
			to.Row(c.copyRow[:])
		case *pgproto3.CommandComplete:
			to.Complete(pgconn.NewCommandTag(string(m.CommandTag)))
		case *pgproto3.CopyInResponse:
			frontend.Send(&pgproto3.CopyFail{Message: "the file has no rows for it"})
			if err := frontend.Flush(); err != nil {
				return err
			}
		case *pgproto3.ErrorResponse:
			serverErr = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.ReadyForQuery:
			return serverErr
		}
	}
}

// describe words an error as psql does.
func (c *Conn) describe(err error) error {
	if err == nil {
		return nil
	}
	serverErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return c.server.explain(err)
	}
	text := serverErr.Severity + ": " + serverErr.Message
	parts := [][2]string{{"DETAIL", serverErr.Detail}, {"HINT", serverErr.Hint}, {"CONTEXT", serverErr.Where}}
	for _, part := range parts {
		if part[1] != "" {
			text += "\n" + part[0] + ": " + part[1]
		}
	}
	return errors.New(render.MaskSecrets(text))
}
