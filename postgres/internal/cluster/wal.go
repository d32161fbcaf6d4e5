package cluster

import (
	"context"
	"fmt"
	"slices"
)

// An LSN is a position in the WAL, in bytes.
type LSN uint64

// String writes it as the server does.
func (l LSN) String() string { return fmt.Sprintf("%X/%X", uint64(l)>>32, uint32(l)) }

// A WAL is what a server logged for some work, with the data as it was before that work.
type WAL struct {
	// Snapshot replays all of it, whenever a server starts on a clone.
	*Snapshot
	// Start and End enclose the work's records. A record that is no part of the work starts at End or later.
	Start, End LSN
}

// Bytes is the size of the work's records.
func (w WAL) Bytes() int64 { return int64(w.End - w.Start) }

// keepAllWAL stops a checkpoint from removing WAL. Some commands force one, such as DROP DATABASE.
const keepAllWAL = "wal_keep_size=1000TB"

// WriteWAL starts a server on a clone, and calls work and then inspect. It returns the WAL of work alone.
//
// The files of a server that crashed would not do in place of the snapshot's. Replay would start at its latest
// checkpoint, and would pass over the changes to any page that it had happened to write out.
func (s *Snapshot) WriteWAL(ctx context.Context, config Config, work, inspect func(*Server) error) (WAL, error) {
	var wal WAL
	writer, err := s.Clone(ctx)
	if err != nil {
		return wal, err
	}
	unchanged, err := s.Clone(ctx)
	if err != nil {
		return wal, err
	}
	config.Settings = append(slices.Clone(config.Settings), keepAllWAL)
	server, err := writer.Start(ctx, config)
	if err != nil {
		return wal, err
	}
	// The control file now says that a server is running, and still names the snapshot's checkpoint.
	err = writer.scratch.shell(ctx, `cp "$1/global/pg_control" "$2/global"`, writer.Dir, unchanged.Dir)
	var lastFile string
	if err == nil {
		lastFile, err = wal.enclose(server, work)
	}
	if err == nil {
		err = inspect(server)
	}
	server.Abort()
	if err != nil {
		return wal, err
	}

	const moveWAL = `rm -f "$2"/pg_wal/0*
		for file in "$1"/pg_wal/0*; do mv "$file" "$2/pg_wal"; test "${file##*/}" != "$3" || break; done`
	if err := writer.scratch.shell(ctx, moveWAL, writer.Dir, unchanged.Dir, lastFile); err != nil {
		return wal, err
	}
	if err := writer.Remove(ctx); err != nil {
		return wal, err
	}
	wal.Snapshot, err = unchanged.Snapshot(ctx)
	return wal, err
}

// enclose calls work and sets Start and End. It then has the server finish its WAL file, and returns that file's name.
func (w *WAL) enclose(server *Server, work func(*Server) error) (lastFile string, err error) {
	conn, err := server.Connect()
	if err != nil {
		return "", err
	}
	defer conn.Close()
	// The set-up may have given the database other defaults.
	err = conn.Exec("set default_transaction_read_only = off; set role none; set search_path = pg_catalog")
	if err != nil {
		return "", err
	}
	const position = "select pg_current_wal_insert_lsn() - '0/0'"
	if err := conn.Scan(position, &w.Start); err != nil {
		return "", err
	}
	if err := work(server); err != nil {
		return "", err
	}
	// A transaction that has an ID logs its commit, so one more record is sure to follow.
	if err := conn.Scan(position+" from txid_current()", &w.End); err != nil {
		return "", err
	}
	err = conn.Scan("select pg_walfile_name(pg_switch_wal())", &lastFile)
	return lastFile, err
}

// Remove deletes a clone. Its server must have stopped.
func (c *Cluster) Remove(ctx context.Context) error {
	return c.scratch.shell(ctx, removeOutsideTablespaces+`; rm -rf "$1"`, c.Dir)
}
