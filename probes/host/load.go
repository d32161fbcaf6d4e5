package host

import (
	"fmt"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// LoadWatch tells how busy the rest of the host has been.
type LoadWatch struct{ start usage }

// usage is CPU time spent up to a moment.
type usage struct {
	at     time.Time
	busy   time.Duration // by all processes
	stolen time.Duration // by the hypervisor, for other guests
	ours   time.Duration // by this process and the children that it has waited for
}

// WatchLoad starts watching.
func WatchLoad() *LoadWatch { return &LoadWatch{readUsage()} }

// Warning says how much else has run since the start, or is "" if the host was quiet.
// A child's time counts as other load until it has been waited for.
func (w *LoadWatch) Warning() string { return readUsage().warning(w.start) }

// tick is the unit of /proc/stat on every architecture that cacheprof supports.
const tick = 10 * time.Millisecond

func readUsage() usage {
	u := usage{at: time.Now()}
	proc, _ := procfs.NewDefaultFS() // If /proc cannot be read, the times stay 0 and there is no warning.
	if stat, err := proc.Stat(); err == nil {
		const second = float64(time.Second)
		total := stat.CPUTotal
		u.busy = time.Duration((total.User + total.Nice + total.System) * second)
		u.stolen = time.Duration(total.Steal * second)
	}
	for _, who := range []int{unix.RUSAGE_SELF, unix.RUSAGE_CHILDREN} {
		var r unix.Rusage
		if unix.Getrusage(who, &r) == nil {
			u.ours += time.Duration(r.Utime.Nano() + r.Stime.Nano())
		}
	}
	return u
}

func (u usage) warning(start usage) string {
	const (
		// More than this many CPUs, on average, get a warning.
		busyCPUs   = 0.5
		stolenCPUs = 0.1
		// /proc/stat rounds each of its fields to a tick.
		rounding = 5 * tick
	)
	elapsed := u.at.Sub(start.at).Seconds()
	others := (u.busy - start.busy) - (u.ours - start.ours)
	stolen := u.stolen - start.stolen
	switch {
	case (others - rounding).Seconds() > busyCPUs*elapsed:
		return fmt.Sprintf("other processes kept %.1f CPUs busy, and they share the caches and memory",
			others.Seconds()/elapsed)
	case (stolen - rounding).Seconds() > stolenCPUs*elapsed:
		return fmt.Sprintf("the hypervisor gave %.1f of this host's CPUs to other guests", stolen.Seconds()/elapsed)
	}
	return ""
}
