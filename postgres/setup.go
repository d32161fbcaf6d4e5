package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/internal/script"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
)

// seedSQL makes random() repeat its numbers. PostgreSQL 15 changed the generator, and with it the numbers.
const seedSQL = "select pg_catalog.setseed(0.5)"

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

// A loader runs the set-up, once for each dataset.
type loader struct {
	*Comparison
	scratch *cluster.Scratch
	// empty holds, for each build, a cluster without checksums that no set-up has used yet.
	empty map[*build]*cluster.Cluster
	// several is true if there is more than one dataset. The later ones then get the first one's statistics.
	several    bool
	statistics statistics
}

// makeClusters gives every arm a cluster with its data.
// It tries all arms' settings before the first set-up, which may take long.
func (c *Comparison) makeClusters(ctx context.Context, scratch *cluster.Scratch) (err error) {
	l := &loader{Comparison: c, scratch: scratch, empty: map[*build]*cluster.Cluster{}}
	for _, b := range c.builds {
		if b.version, err = scratch.Version(ctx, b.programs); err == nil {
			l.empty[b], err = scratch.Init(ctx, b.programs, false)
		}
		if err != nil {
			return fmt.Errorf("build %s: %w", b.name, err)
		}
	}
	for _, a := range c.arms {
		if err := l.trySettings(ctx, a); err != nil {
			return a.wrap(err)
		}
		l.several = l.several || !a.sharesDataWith(c.arms[0])
	}
	var largestBytes int64
	for _, a := range c.arms {
		if first := c.arms[slices.IndexFunc(c.arms, a.sharesDataWith)]; first != a {
			a.data = first.data
		} else if err := l.load(ctx, a); err != nil {
			return a.wrap(err)
		}
		if a.cluster, err = a.data.snapshot.Clone(ctx); err != nil {
			return a.wrap(err)
		}
		largestBytes = max(largestBytes, a.data.bytes)
	}
	for _, a := range c.arms {
		a.data.largestBytes = largestBytes
	}
	return nil
}

// trySettings starts a server with an arm's settings, and asks it which of the varied ones may shape the data.
func (l *loader) trySettings(ctx context.Context, a *arm) error {
	if len(a.settings()) == 0 {
		return nil
	}
	config := cluster.Config{Defaults: []string{"shared_buffers=16MB"}, Settings: a.settings().forServer()}
	return withServer(ctx, l.empty[a.build], config, func(server *cluster.Server) error {
		return withConn(server, func(conn *cluster.Conn) error {
			execution, err := conn.Column(asSuperuser + executionSettingsSQL)
			for _, s := range a.varied {
				if !slices.Contains(execution, s.name) {
					a.shaping = append(a.shaping, s)
				}
			}
			return err
		})
	})
}

// load makes an arm's dataset.
func (l *loader) load(ctx context.Context, a *arm) (err error) {
	b := a.build
	name := strings.Join(append([]string{b.name}, a.shaping.shown()...), " ")
	fmt.Fprintln(l.Progress, render.Escape(fmt.Sprintf("setting up %s: %s in %s", name, b.version, b.programs)))

	inForce := slices.Concat(b.settings, a.shaping)
	checksums := inForce.value(dataChecksums) == "on"
	target := l.empty[b]
	if target != nil && !checksums {
		delete(l.empty, b)
	} else if target, err = l.scratch.Init(ctx, b.programs, checksums); err != nil {
		return err
	}

	a.data = &dataset{}
	config := cluster.Config{Defaults: slices.Concat(defaultSettings, loadingSettings), Settings: inForce.forServer()}
	err = withServer(ctx, target, config, func(server *cluster.Server) error {
		if err := l.workload.load(ctx, server); err != nil {
			return err
		}
		for _, s := range l.setup {
			if err := withConn(server, func(conn *cluster.Conn) error { return l.runScript(conn, a, s) }); err != nil {
				return err
			}
		}
		return withConn(server, func(conn *cluster.Conn) error { return l.finish(conn, a) })
	})
	if err == nil {
		a.data.snapshot, err = target.Snapshot(ctx)
	}
	return err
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

func (l *loader) runScript(conn *cluster.Conn, a *arm, s *script.Script) error {
	if err := conn.Exec(seedSQL); err != nil {
		return err
	}
	if err := conn.Run(s); err != nil {
		return err
	}
	for _, warning := range conn.Warnings() {
		l.session.Warn(fmt.Sprintf("%s: %s warns: %s", s.Name, a.build.name, warning))
	}
	const setInSessionSQL = "select lower(name) from pg_catalog.pg_settings where source = 'session'"
	setInSession, err := conn.Column(asSuperuser + setInSessionSQL)
	if err != nil {
		return err
	}
	for _, varied := range a.shaping {
		if slices.Contains(setInSession, varied.name) {
			return fmt.Errorf("%v is not in force: %s sets it too; remove one of the two", varied, s.Name)
		}
	}
	lapsing, err := conn.Column(asSuperuser + executionSettingsSQL + " and source = 'session'")
	for _, name := range lapsing {
		l.session.Warn(fmt.Sprintf("%s sets %s, which ends with that file; for the queries, use --set %[2]s=VALUE",
			s.Name, name))
	}
	return err
}

// finish runs after the set-up's last script.
func (l *loader) finish(conn *cluster.Conn, a *arm) error {
	// The set-up may have given the database other defaults.
	const plainSession = `set default_transaction_read_only = off; set statement_timeout = 0; set role none;
		set search_path = pg_catalog, public; set extra_float_digits = 3; set datestyle = iso`
	if err := conn.Exec(plainSession); err != nil {
		return err
	}
	if err := a.data.survey(conn); err != nil {
		return err
	}
	if l.several {
		if err := a.data.fingerprintTables(conn); err != nil {
			return err
		}
		l.alignWithBaseline(conn, a)
	}
	var err error
	if a.build.options, err = readBuildOptions(conn); err != nil {
		return err
	}
	var hasAssertions bool
	if err := conn.Scan("select current_setting('debug_assertions')::bool", &hasAssertions); err != nil {
		return err
	}
	if hasAssertions {
		l.session.Warn(a.build.name + " was built with assertions, which cost more than most patches gain; " +
			"build it without --enable-cassert")
	}
	return execGenerated(conn, scanCatalogsSQL)
}

// alignWithBaseline gives a dataset the baseline's statistics, and warns of what still differs between the two.
// It must see the baseline first.
func (l *loader) alignWithBaseline(conn *cluster.Conn, a *arm) {
	baseline := l.arms[0]
	if difference := a.dataDifference(baseline); difference != "" {
		l.session.Warn(fmt.Sprintf("between %s and %s, %s", a.name, baseline.name, difference))
	}
	if l.OwnStatistics {
		return
	}
	var err error
	if a == baseline {
		l.statistics, err = exportStatistics(conn)
	} else {
		a.data.hasBaselineStatistics, err = l.statistics.importInto(conn, a.data.differingTables(baseline.data))
	}
	if err != nil {
		l.session.Warn(fmt.Sprintf("the arms keep their own samples from ANALYZE, so their plans may differ by chance: %v",
			err))
	}
}
