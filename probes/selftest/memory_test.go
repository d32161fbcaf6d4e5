package selftest

import (
	"runtime"
	"testing"
	"time"
)

func TestTimeOffTheCPUIsNoLatency(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const pause = 20 * time.Millisecond
	if ns := fastest(func() {}, func() { time.Sleep(pause) }); ns >= float64(pause) {
		t.Errorf("a sleep of %v took %.0f ns", pause, ns)
	}
}
