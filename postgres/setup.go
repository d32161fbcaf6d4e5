package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/internal/script"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
)

// quietSettings are those of the published experiments: one process does the work, the same way each time.
var quietSettings = []string{"max_parallel_workers_per_gather=0", "jit=off", "autovacuum=off", "synchronize_seqscans=off"}

// loadingSettings make the set-up quick, and leave little WAL to copy.
var loadingSettings = []string{"fsync=off", "full_page_writes=off", "max_wal_size=128MB", "checkpoint_warning=0"}

func (c *Comparison) locateBuilds() (err error) {
	for _, b := range c.builds {
		if b.prefix == "" {
			b.programs, err = cluster.InstalledBuild()
		} else if b.programs, err = cluster.OpenBuild(b.prefix); err != nil {
			err = fmt.Errorf("build %s: %w", b.name, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// makeClusters gives every arm a cluster with the data. It tries all arms'
// settings before the first set-up, which may take long.
func (c *Comparison) makeClusters(ctx context.Context, scratch *cluster.Scratch) (err error) {
	originals := map[*build]*cluster.Cluster{}
	for _, b := range c.builds {
		if b.version, err = scratch.Version(ctx, b.programs); err == nil {
			originals[b], err = scratch.Init(ctx, b.programs)
		}
		if err != nil {
			return fmt.Errorf("build %s: %w", b.name, err)
		}
	}
	for _, a := range c.arms {
		if len(a.settings()) > 0 {
			config := cluster.Config{Defaults: []string{"shared_buffers=16MB"}, Settings: a.settings()}
			if err := withServer(ctx, originals[a.build], config, func(*cluster.Server) error { return nil }); err != nil {
				return fmt.Errorf("%s: %w", a.name, err)
			}
		}
	}
	for i, a := range c.arms {
		b := a.build
		if a.cluster = originals[b]; i > 0 && c.arms[i-1].build == b {
			a.cluster, err = a.cluster.Copy(ctx)
		} else {
			fmt.Fprintln(c.Progress, render.Escape(fmt.Sprintf("setting up %s: %s in %s", b.name, b.version, b.programs)))
			config := cluster.Config{Defaults: slices.Concat(quietSettings, loadingSettings), Settings: b.settings}
			err = withServer(ctx, a.cluster, config, func(server *cluster.Server) error { return c.setUp(server, b) })
		}
		if err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
	}
	return nil
}

func withServer(ctx context.Context, c *cluster.Cluster, config cluster.Config, use func(*cluster.Server) error) error {
	server, err := c.Start(ctx, config)
	if err != nil {
		return err
	}
	err = use(server)
	return cmp.Or(err, server.Stop())
}

func withConn(server *cluster.Server, use func(*cluster.Conn) error) error {
	conn, err := server.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

func (c *Comparison) setUp(server *cluster.Server, b *build) error {
	for _, s := range c.setup {
		if err := withConn(server, func(conn *cluster.Conn) error { return c.runSetup(conn, s) }); err != nil {
			return err
		}
	}
	return withConn(server, func(conn *cluster.Conn) (err error) {
		if b.data, err = survey(conn); err != nil {
			return err
		}
		var checksItself bool
		if err := conn.Scan("select current_setting('debug_assertions')::bool", &checksItself); err != nil {
			return err
		}
		if checksItself {
			c.session.Warn(b.name + " was built with assertions, which cost more than most patches gain; build it without --enable-cassert")
		}
		return nil
	})
}

// sessionTuning lists what a session has set that would matter to a query.
const sessionTuning = `select name from pg_catalog.pg_settings
	where source = 'session' and (category like 'Query Tuning%' or category like 'Resource Usage%') and name not like '%maintenance%'`

func (c *Comparison) runSetup(conn *cluster.Conn, s *script.Script) error {
	if err := seed(conn); err != nil {
		return err
	}
	if err := conn.Run(s); err != nil {
		return err
	}
	lapsed, err := conn.Rows(sessionTuning)
	for _, row := range lapsed {
		c.session.Warn(fmt.Sprintf("%s sets %s, which ends with that file; for the queries, use --set %[2]s=VALUE", s.Name, row[0]))
	}
	return err
}

// seed makes random() give every arm the same numbers.
func seed(conn *cluster.Conn) error {
	_, err := conn.Rows("select pg_catalog.setseed(0.5)")
	return err
}
