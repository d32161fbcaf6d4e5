package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/internal/script"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
)

// PgbenchOptions describe runs of pgbench, in the words of the command line.
type PgbenchOptions struct {
	// Mixes each hold SCRIPT[@WEIGHT],... and get their own rows.
	Mixes []string
	// Scale is pgbench's scale factor. 0 means DefaultScale for its own tables, and otherwise 1.
	Scale   int
	Clients []int
	// Protocol is simple, extended or prepared.
	Protocol string
	// Duration is that of one timed run.
	Duration time.Duration
	// Variables hold NAME=VALUE, for the scripts.
	Variables []string
}

// The default and the limits of PgbenchOptions.
const (
	DefaultScale = 10
	MaxScale     = 1_000_000
	maxClients   = 10_000
	minDuration  = 10 * time.Millisecond
	maxDuration  = 24 * time.Hour
)

func (o PgbenchOptions) check() error {
	isAssignment := regexp.MustCompile(`^[\pL_][\pL\d_]*=.`).MatchString
	switch {
	case len(o.Clients) == 0 || slices.Min(o.Clients) < 1 || slices.Max(o.Clients) > maxClients:
		return fmt.Errorf("--clients takes numbers from 1 to %d", maxClients)
	case !slices.Contains([]string{"simple", "extended", "prepared"}, o.Protocol):
		return errors.New("-M takes simple, extended or prepared")
	case o.Duration < minDuration || o.Duration > maxDuration:
		return fmt.Errorf("--duration must be from %v to %.0fh", minDuration, maxDuration.Hours())
	case slices.ContainsFunc(o.Variables, func(v string) bool { return !isAssignment(v) }):
		return errors.New("-D takes NAME=VALUE")
	}
	return nil
}

// A pgbenchWorkload times many clients at once. Every run has a fresh server on the set-up's data.
type pgbenchWorkload struct {
	*Comparison
	PgbenchOptions
	mixes []mix
	// program is the one pgbench that drives every arm.
	program, version string
	// makesTables is true if pgbench -i precedes the set-up.
	makesTables bool

	// cpus says, for each placement that has run, where the server and pgbench ran.
	cpus map[numa.Placement]cpuSplit
	// buffers describes each arm's shared buffers, as they were last seen.
	buffers map[*arm]buffers
}

func newPgbenchWorkload(c *Comparison) (workload, error) {
	w := &pgbenchWorkload{
		Comparison: c, PgbenchOptions: c.Pgbench, cpus: map[numa.Placement]cpuSplit{}, buffers: map[*arm]buffers{},
	}
	if c.Study != "" || len(c.Queries) > 0 || len(c.Caches) > 0 || c.Runs != 0 {
		return nil, errors.New("--pgbench cannot be combined with --query, --study, --cache or --runs")
	}
	w.Protocol = strings.ToLower(w.Protocol)
	if err := w.check(); err != nil {
		return nil, err
	}
	w.Clients = slices.Compact(slices.Sorted(slices.Values(w.Clients)))
	var err error
	w.mixes, err = parseMixes(w.Mixes)
	return w, err
}

func (w *pgbenchWorkload) scripts() []*pgbenchScript { return slices.Concat(w.mixes...) }

func (w *pgbenchWorkload) readFiles() error {
	for _, s := range w.scripts() {
		if err := s.read(); err != nil {
			return err
		}
		for _, a := range w.arms {
			if err := s.checkKeeps(a.settings()); err != nil {
				return err
			}
		}
		w.otherSQL = append(w.otherSQL, s.text)
	}
	w.makesTables = w.needsTables()
	if w.makesTables {
		w.Scale = cmp.Or(w.Scale, DefaultScale)
	}
	w.Scale = cmp.Or(w.Scale, 1)
	return nil
}

var (
	namesPgbenchTable = regexp.MustCompile(`(?i)\bpgbench_(accounts|branches|tellers|history)\b`)
	createsAccounts   = regexp.MustCompile(
		`(?i)\bcreate\s+(unlogged\s+)?table\s+(if\s+not\s+exists\s+)?("?\w+"?\.)?"?pgbench_accounts\b`)
)

// needsTables reports whether anything uses pgbench's standard tables, and the set-up does not make them.
func (w *pgbenchWorkload) needsTables() bool {
	inSetup := func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc(w.setup, func(s *script.Script) bool {
			return slices.ContainsFunc(s.Statements, func(st script.Statement) bool { return pattern.MatchString(st.SQL) })
		})
	}
	usesTables := func(s *pgbenchScript) bool { return s.isBuiltIn() || namesPgbenchTable.MatchString(s.text) }
	return !inSetup(createsAccounts) && (inSetup(namesPgbenchTable) || slices.ContainsFunc(w.scripts(), usesTables))
}

func (w *pgbenchWorkload) load(_ context.Context, server *cluster.Server) error {
	if w.program == "" {
		if err := w.choosePgbench(server); err != nil {
			return err
		}
	}
	if !w.makesTables {
		return nil
	}
	_, err := w.runPgbench(server, nil, "--initialize", "--quiet", "--scale="+strconv.Itoa(w.Scale))
	return err
}

// choosePgbench finds the program, and has it check the scripts before the set-up, which may take long.
func (w *pgbenchWorkload) choosePgbench(server *cluster.Server) (err error) {
	var builds []cluster.Build
	for _, b := range w.builds {
		builds = append(builds, b.programs)
	}
	if w.program, err = cluster.FindClient("pgbench", builds); err != nil {
		return err
	}
	version, err := w.runPgbench(server, nil, "--version")
	if err != nil {
		return err
	}
	w.version = strings.Replace(strings.TrimSpace(version), " (PostgreSQL)", "", 1)
	for _, m := range w.mixes {
		args, err := m.install(server)
		if err != nil {
			return err
		}
		// pgbench parses each script when it meets the option, and this last option ends it before it connects.
		if _, err := w.runPgbench(server, m, append(args, "--show-script=select-only")...); err != nil {
			return err
		}
	}
	return nil
}

// runPgbench returns the output of a run that has to succeed.
func (w *pgbenchWorkload) runPgbench(server *cluster.Server, m mix, args ...string) (string, error) {
	client, err := server.StartClient(numa.Binding{}, w.program, args...)
	if err != nil {
		return "", err
	}
	defer client.Close()
	state, output := client.Wait()
	if !state.Success() {
		return "", m.failure(state, output)
	}
	return output, nil
}

func (w *pgbenchWorkload) declare(e *experiment.Experiment) error {
	e.Study.ID, e.Study.Title = "pgbench", "Many clients on PostgreSQL servers"
	for _, m := range w.mixes {
		for _, clients := range w.Clients {
			t := &pgbenchTrial{pgbenchWorkload: w, mix: m, clients: clients, failures: map[armUnder]string{}}
			e.Trials = append(e.Trials, t.declare())
		}
	}
	return nil
}

// maxConnections is the same for every number of clients, because it sizes structures that all of them use.
func (w *pgbenchWorkload) maxConnections() string {
	const usual, spare = 100, 10
	return "max_connections=" + strconv.Itoa(max(usual, slices.Max(w.Clients)+spare))
}

// warmUp is how long the clients work before the timed run. New backends fill their caches and page tables in it.
func (w *pgbenchWorkload) warmUp() time.Duration { return w.Duration / 5 }

func (w *pgbenchWorkload) conclude(study *results.Study) {
	note := func(notes ...string) { study.Notes = append(study.Notes, notes...) }
	for _, a := range w.arms {
		if seen, ran := w.buffers[a]; ran {
			note(a.name + ": " + a.describeServer(seen))
		}
	}
	note(w.setupNotes()...)
	if w.makesTables {
		note(fmt.Sprintf("The standard tables are from pgbench -i -s %d.", w.Scale))
	}
	options := []string{"-n", "-M", w.Protocol, "-s", strconv.Itoa(w.Scale)}
	for _, variable := range w.Variables {
		options = append(options, "-D", render.MaskSecrets(variable))
	}
	note(fmt.Sprintf("Every arm was driven by %s, with %s. Each run had a fresh server with %s unless set otherwise, "+
		"the data that the set-up left, %v of warm-up and %v on the clock.",
		w.version, strings.Join(options, " "), w.maxConnections(), w.warmUp(), w.Duration))
	note(describeSplits(w.cpus)...)
	for _, s := range w.scripts() {
		listing := s.listing()
		isSame := func(other results.Listing) bool { return other.Title == listing.Title }
		if !s.isBuiltIn() && !slices.ContainsFunc(study.Listings, isSame) {
			study.Listings = append(study.Listings, listing)
		}
	}
	note(fmt.Sprintf("Counts and code paths are the server's, for one transaction. Profiles are of %d transactions.",
		transactionsPerProfile))

	isTPCB := func(s *pgbenchScript) bool { return s.source == tpcbLike }
	if w.makesTables && slices.Max(w.Clients) > w.Scale && slices.ContainsFunc(w.scripts(), isTPCB) {
		w.session.Warn(fmt.Sprintf("%s updates one of only %d branches in every transaction, so %d clients "+
			"mostly wait for each other's row locks; use a larger --scale", tpcbLike, w.Scale, slices.Max(w.Clients)))
	}
}
