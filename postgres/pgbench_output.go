package postgres

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A transactionLog sums up the files of pgbench --log, for the timed part of a run. Times are microseconds.
type transactionLog struct {
	// start and end bound the timed part, since the Unix epoch.
	start, end int64

	// succeeded and failed count the whole run's transactions.
	succeeded, failed int64
	// totalLatency is that of all that succeeded.
	totalLatency float64
	// timed counts each transaction by the share of it that lay in the timed part.
	// Whole ones would make the throughput of slow transactions jump in large steps.
	timed float64
	// latencies counts the transactions that ended in the timed part, by their latency.
	latencies map[int64]int64
	ended     int64
}

func newTransactionLog(start, end time.Time) *transactionLog {
	return &transactionLog{start: start.UnixMicro(), end: end.UnixMicro(), latencies: map[int64]int64{}}
}

// read adds one thread's file, whose lines are "client number latency script seconds microseconds".
func (l *transactionLog) read(r io.Reader) error {
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		fields := strings.Fields(lines.Text())
		if len(fields) >= 6 && fields[2] == "failed" {
			l.failed++
			continue
		}
		var numbers [6]int64
		for i := range numbers {
			var err error
			if i < len(fields) {
				numbers[i], err = strconv.ParseInt(fields[i], 10, 48)
			}
			if i >= len(fields) || err != nil || numbers[i] < 0 {
				return fmt.Errorf("pgbench's log has the line %q; is its disk full?", lines.Text())
			}
		}
		l.add(numbers[2], numbers[4]*1e6+numbers[5])
	}
	return lines.Err()
}

func (l *transactionLog) add(latency, ended int64) {
	l.succeeded++
	l.totalLatency += float64(latency)
	if ended > l.start && ended <= l.end {
		l.latencies[latency]++
		l.ended++
	}
	length := max(latency, 1)
	if overlap := min(ended, l.end) - max(ended-length, l.start); overlap > 0 {
		l.timed += float64(overlap) / float64(length)
	}
}

// tps returns the transactions per second.
func (l *transactionLog) tps() float64 { return l.timed / (float64(l.end-l.start) / 1e6) }

// meanLatency returns the seconds of the whole run's transactions. pgbench's own average is worked out from
// the throughput, and so includes the time between them.
func (l *transactionLog) meanLatency() float64 { return l.totalLatency / float64(l.succeeded) / 1e6 }

// latency returns the seconds within which a share of the transactions ended. At least one must have.
//
// It spreads the transactions of one whole microsecond evenly over it. Otherwise two arms of 20.4 and 20.6
// would show 20 and 21 in every round, and so a certain change of 5%.
func (l *transactionLog) latency(share float64) float64 {
	remaining := share * float64(l.ended)
	var microseconds float64
	for _, latency := range slices.Sorted(maps.Keys(l.latencies)) {
		count := float64(l.latencies[latency])
		microseconds = float64(latency) - 0.5 + remaining/count
		if remaining -= count; remaining <= 0 {
			break
		}
	}
	return max(microseconds, 0) / 1e6
}

// A pgbenchSummary is what pgbench -r prints at its end.
type pgbenchSummary struct {
	processed int64
	// serverLatency adds up the mean seconds of all commands that may wait for the server.
	// A transaction runs each command at most once, so its mean wait for the server is no longer.
	serverLatency float64
}

var (
	processedLine = regexp.MustCompile(`(?m)^number of transactions actually processed: (\d+)`)
	// A command's line has its mean latency and, from PostgreSQL 15 on, a count of failures.
	commandLine   = regexp.MustCompile(`(?m)^ +(\d+\.\d+) +(?:\d+ +)?(.*)$`)
	clientCommand = regexp.MustCompile(`(?i)^\\(set|sleep|shell|setshell)\b`)
)

func parseSummary(output string) (s pgbenchSummary, err error) {
	processed := processedLine.FindStringSubmatch(output)
	if processed == nil {
		return s, errors.New("pgbench did not say how many transactions it ran")
	}
	if s.processed, err = strconv.ParseInt(processed[1], 10, 64); err != nil {
		return s, err
	}
	commands := commandLine.FindAllStringSubmatch(output, -1)
	if commands == nil {
		return s, errors.New("pgbench did not give the latencies of its commands")
	}
	for _, command := range commands {
		if !clientCommand.MatchString(command[2]) {
			milliseconds, _ := strconv.ParseFloat(command[1], 64) // The pattern matches only numbers.
			s.serverLatency += milliseconds / 1000
		}
	}
	return s, nil
}
