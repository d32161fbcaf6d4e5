package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/probes/numa"
)

const (
	// logPrefix starts the name of each pgbench thread's file of transactions.
	logPrefix = "pgbench-log"
	// abortedStatus is pgbench's exit status if a client met an error. It has 1 for a run that could not start.
	abortedStatus = 2
)

// A pgbenchRun is one run of pgbench on one server.
//
// pgbench runs for longer than the timed part, which starts once all clients are connected and warm.
// Counters are on for just that part, and pgbench's log tells which transactions fell into it.
type pgbenchRun struct {
	*pgbenchTrial
	server *server
	// conn is idle during the timed part.
	conn       *cluster.Conn
	clientCPUs []int
	// seed is the same on every arm of a round.
	seed int

	client *cluster.Client
	log    *transactionLog
	// failure says why the run gives no result, and bottleneck how pgbench limited it. Both may be empty.
	failure, bottleneck string
}

// An instrument counts or records while it is enabled.
type instrument interface {
	Enable() error
	Disable() error
}

// errClientExited says that pgbench ended before it was told to. Its output has the cause.
var errClientExited = errors.New("pgbench ended early")

func (r *pgbenchRun) run(ctx context.Context, i instrument) error {
	if err := r.startClient(); err != nil {
		return err
	}
	defer r.client.Close()
	timingErr := r.time(ctx, i)
	if timingErr != nil && !errors.Is(timingErr, errClientExited) {
		return timingErr
	}
	// This is the signal of pgbench's own timer. Each client ends its transaction, and the logs are flushed.
	r.client.Signal(syscall.SIGALRM)
	state, output := r.client.Wait()
	// If the server has crashed, this says so.
	if err := r.conn.Exec("select"); err != nil {
		return err
	}
	switch {
	case state.ExitCode() == abortedStatus:
		r.failure = "a transaction failed: " + strings.TrimSpace(r.mix.errorLines(output)[0])
		return nil
	case !state.Success() || timingErr != nil:
		return r.mix.failure(state, output)
	}
	return r.readResults(output)
}

func (r *pgbenchRun) startClient() error {
	args, err := r.mix.install(r.server.Server)
	if err != nil {
		return err
	}
	args = append(args, "--no-vacuum", "-r", "--log", "--log-prefix="+logPrefix,
		"--protocol="+r.Protocol,
		"--scale="+strconv.Itoa(r.Scale),
		"--client="+strconv.Itoa(r.clients),
		"--jobs="+strconv.Itoa(min(r.clients, len(r.clientCPUs))),
		"--random-seed="+strconv.Itoa(r.seed),
		fmt.Sprintf("--time=%.0f", (2*maxDuration).Seconds()))
	for _, variable := range r.Variables {
		args = append(args, "--define="+variable)
	}
	r.client, err = r.server.StartClient(numa.Binding{CPUs: r.clientCPUs}, r.program, args...)
	return err
}

// time lets the clients connect and warm up, and then enables the instrument for the timed part.
func (r *pgbenchRun) time(ctx context.Context, i instrument) error {
	serverPIDs, err := r.awaitClients(ctx)
	if err != nil {
		return err
	}
	if err := r.sleep(ctx, r.warmUp()); err != nil {
		return err
	}
	serverBefore := readThreadTimes(serverPIDs...)
	watched, clientBefore := time.Now(), readThreadTimes(r.client.PID())
	start, err := midpoint(i.Enable)
	if err != nil {
		return err
	}
	if err := r.sleep(ctx, r.Duration); err != nil {
		return err
	}
	end, err := midpoint(i.Disable)
	client, elapsed := readThreadTimes(r.client.PID()).since(clientBefore), time.Since(watched)
	r.bottleneck = cpuBottleneck(client, readThreadTimes(serverPIDs...).since(serverBefore), elapsed)
	r.log = newTransactionLog(start, end)
	return err
}

// midpoint returns the time halfway through a call. Switching the counters of many backends takes a while.
func midpoint(call func() error) (time.Time, error) {
	before := time.Now()
	err := call()
	return before.Add(time.Since(before) / 2), err
}

// awaitClients returns the PIDs of the server's processes, once every client has a backend among them.
func (r *pgbenchRun) awaitClients(ctx context.Context) ([]int, error) {
	const sql = "select pid, backend_type from pg_catalog.pg_stat_activity where pid <> pg_catalog.pg_backend_pid()"
	for {
		if err := r.sleep(ctx, 5*time.Millisecond); err != nil {
			return nil, err
		}
		// Before it has a log, pgbench has a connection of its own, and may not yet handle its timer's signal.
		if len(r.server.Glob(logPrefix+".*")) == 0 {
			continue
		}
		rows, err := r.conn.Rows(asSuperuser + sql)
		if err != nil {
			return nil, err
		}
		var pids []int
		connected := 0
		for _, row := range rows {
			pid, _ := strconv.Atoi(row[0])
			pids = append(pids, pid)
			if row[1] == "client backend" {
				connected++
			}
		}
		// A client that has met an error is gone for good, while pgbench goes on with the others.
		if connected >= r.clients || pgbenchError.MatchString(r.client.Output()) {
			return pids, nil
		}
	}
}

func (r *pgbenchRun) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-r.client.Exited():
		return errClientExited
	case <-ctx.Done():
		return ctx.Err()
	}
}

// readResults reads what pgbench has left, after a run in which no client was aborted.
func (r *pgbenchRun) readResults(output string) error {
	for _, name := range r.server.Glob(logPrefix + ".*") {
		file, err := r.server.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(r.log.read(file), file.Close()); err != nil {
			return err
		}
	}
	log := r.log
	switch {
	case log.failed > 0:
		r.failure = fmt.Sprintf("%d of %d transactions failed, by a deadlock or a serialization error",
			log.failed, log.failed+log.succeeded)
		return nil
	case log.timed == 0:
		r.failure = "no transaction ran in the timed part; give a longer --duration"
		return nil
	}
	summary, err := parseSummary(output)
	if err != nil {
		return err
	}
	if log.succeeded != summary.processed {
		return fmt.Errorf("pgbench logged %d of its %d transactions; set TMPDIR to a folder with more room",
			log.succeeded, summary.processed)
	}
	r.bottleneck = cmp.Or(scriptBottleneck(summary.serverLatency, log.meanLatency()), r.bottleneck)
	return nil
}
