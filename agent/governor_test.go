package agent

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/cacheprof/cacheprof/test/testbed"
)

const defaultRateLimit = 100_000

func TestGovernorFollowsTheLoad(t *testing.T) {
	const events = 5
	g, now := newGovernor(0, defaultRateLimit, events), uint64(time.Hour)
	g.restart(now)
	for _, busy := range []int{1, 256, 16, 2} {
		for end := now + uint64(2*time.Second); now < end; {
			wait := g.pollInterval(256 * events)
			g.observe(now, int(float64(busy*events*g.frequency)*wait.Seconds()))
			if now += uint64(wait); g.due(now) {
				g.adjust(now, defaultRateLimit)
			}
		}
		offered, taken := busy*events*DefaultFrequency, busy*events*g.frequency
		if taken > totalRateCap || taken < min(offered, totalRateAim*2/3) {
			t.Errorf("%d busy CPUs: %d of %d samples a second", busy, taken, offered)
		}
	}
}

func TestGovernorIgnoresSamplesFromBeforeAChange(t *testing.T) {
	g := newGovernor(0, defaultRateLimit, 1)
	g.restart(1000)
	if g.observe(999, 10*windowSamples); g.due(2000) {
		t.Errorf("%+v", g)
	}
}

func TestGovernorStaysUnderAFallingKernelLimit(t *testing.T) {
	g := newGovernor(4000, defaultRateLimit, 256)
	if g.adjust(uint64(time.Second), defaultRateLimit) || g.frequency != 4000 {
		t.Errorf("a frequency that was asked for became %d", g.frequency)
	}
	g.adjust(uint64(2*time.Second), 250)
	if hardware, _ := g.hardwareRate(); g.frequency != 125 || hardware != 125 {
		t.Errorf("under a limit of 250 Hz: %d Hz, and %d Hz for hardware", g.frequency, hardware)
	}
}

// A simulatedHost runs testdata/host.c.
type simulatedHost struct {
	commands io.WriteCloser
	answers  *bufio.Reader
}

const simulatedStreams = 256 * 5

func startHost(t *testing.T, seed int) simulatedHost {
	cmd := exec.Command(testbed.CC(t, testbed.Native, "testdata/host.c"), strconv.Itoa(seed))
	commands, _ := cmd.StdinPipe()
	answers, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		commands.Close()
		_ = cmd.Wait() // a failure has shown in its answers
	})
	return simulatedHost{commands, bufio.NewReader(answers)}
}

// run lets a governor govern for a while, and returns the interrupts and samples a second.
func (h simulatedHost) run(t *testing.T, g *governor, now *uint64, duration time.Duration) (interrupts, samples float64) {
	start := *now
	for *now < start+uint64(duration) {
		wait := g.pollInterval(simulatedStreams).Truncate(time.Millisecond)
		frequency, thinning := g.hardwareRate()
		fmt.Fprintln(h.commands, wait.Milliseconds(), int64(g.interval()), frequency, thinning)
		var taken, load int
		if _, err := fmt.Fscan(h.answers, &taken, &load); err != nil {
			t.Fatal(err)
		}
		interrupts += float64(taken)
		samples += float64(load)
		g.observe(*now, load)
		if *now += uint64(wait); g.due(*now) {
			g.adjust(*now, defaultRateLimit)
		}
	}
	seconds := time.Duration(*now - start).Seconds()
	return interrupts / seconds, samples / seconds
}

// A share is a thread's part of an event, in percent.
type share struct{ truth, sampled float64 }

// shares ends the simulation. The last share is that of [lost].
func (h simulatedHost) shares() (clock, misses []share) {
	h.commands.Close()
	for {
		var c, m share
		if _, err := fmt.Fscan(h.answers, &c.truth, &c.sampled, &m.truth, &m.sampled); err != nil {
			break
		}
		clock, misses = append(clock, c), append(misses, m)
	}
	// Both are shares of the true total, so that a wrong total shows too.
	for _, shares := range [][]share{clock, misses} {
		var total float64
		for _, s := range shares {
			total += s.truth
		}
		for i, s := range shares {
			shares[i] = share{100 * s.truth / total, 100 * s.sampled / total}
		}
	}
	return clock, misses
}

func TestSharesAreRightOn256BusyCPUs(t *testing.T) {
	for seed, test := range []struct {
		name    string
		streams int // that the governor knows of at the start
		first   float64
	}{
		{"a running server", simulatedStreams, 1.5 * totalRateCap},
		{"a command that starts its threads at once", 5, 3 * totalRateCap},
	} {
		t.Run(test.name, func(t *testing.T) {
			host, now := startHost(t, seed), uint64(0)
			g := newGovernor(0, defaultRateLimit, test.streams)
			if _, samples := host.run(t, g, &now, 500*time.Millisecond); samples > test.first {
				t.Errorf("%.0f samples a second at the start", samples)
			}
			interrupts, samples := host.run(t, g, &now, 30*time.Second)
			t.Logf("%.0f interrupts and %.0f samples a second", interrupts, samples)
			if samples > totalRateCap || samples < totalRateCap/3 || interrupts > simulatedStreams*DefaultFrequency/4 {
				t.Error("the rate is not capped as it should be")
			}

			clock, misses := host.shares()
			checkShares(t, "time", clock)
			checkShares(t, "misses", misses)
		})
	}
}

func checkShares(t *testing.T, event string, shares []share) {
	if len(shares) != 2*256+1 {
		t.Fatalf("%s: %d shares", event, len(shares))
	}
	threads, lost := shares[:len(shares)-1], shares[len(shares)-1].sampled
	var busy, quiet share
	var worst float64
	for i, s := range threads {
		worst = max(worst, math.Abs(s.sampled-s.truth))
		group := []*share{&busy, &quiet}[i%2]
		group.truth += s.truth
		group.sampled += s.sampled
	}
	t.Logf("%s: a thread is off by %.2f points; busy threads %.2f, quiet ones %.2f, lost %.2f", event, worst, busy, quiet, lost)
	// An error that all threads of a kind have in common is small in each, so it is also checked in their sum.
	if worst > 1 || math.Abs(quiet.sampled-quiet.truth) > 1 || math.Abs(busy.sampled-busy.truth) > 1 || lost > notableLoss {
		t.Errorf("%s is not shared out rightly", event)
	}
}
