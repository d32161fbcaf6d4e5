package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/results/profiles"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// An emulator takes interrupts only between blocks of instructions, unless it is told to single-step.
// That is too slow to boot with, so the guest asks for it, through a port that leads to the monitor.
const steppingScript = `
until monitor=$(grep -lx monitor /sys/class/virtio-ports/*/name); do sleep 0.1; done
monitor=/dev/$(basename $(dirname $monitor))
exec 3<>$monitor
rm $monitor
echo 0 >/proc/sys/kernel/numa_balancing

cacheprof record -e memory-wait -- true 2>/out/refusal

mkfifo input output
exec 4<>input 5<>output
ready() { until read line <&5 && [ "$line" = ready ]; do :; done; }

# Only the check of where interrupts land, which is over when record has a child, and the loops need steps.
echo singlestep on >&3
cacheprof record -e memory-wait -F 50 --cpu 0 -o /out/profile -- waits 2000 8 await dependent independent await \
	<&4 >&5 2>/out/log &
until [ "$child" ]; do
	kill -0 $! || exit
	read -t 2 <&5
	for list in /proc/$!/task/*/children; do [ "$child" ] || read child <$list; done
done
echo singlestep off >&3
ready
echo singlestep on >&3
echo >&4
ready
echo singlestep off >&3
sleep 1
echo >&4
wait $!
cacheprof top --by data /out/profile
`

func TestGuestRemoteShareWithoutAPMU(t *testing.T) {
	for _, arch := range testbed.Arches {
		t.Run(string(arch), func(t *testing.T) {
			t.Parallel()
			socket := filepath.Join(t.TempDir(), "monitor")
			result := testbed.Guest{
				Arch:  arch,
				Files: []string{testbed.Cacheprof(t, arch), memoryProgram(t, arch, "waits")},
				QEMU: []string{
					"-chardev", "socket,id=monitor,server=on,wait=off,path=" + socket, "-mon", "monitor",
					"-chardev", "socket,id=port,path=" + socket, "-device", "virtserialport,name=monitor,chardev=port",
				},
			}.Run(t, steppingScript)
			log, _ := os.ReadFile(filepath.Join(result.Out, "log"))
			t.Logf("%s%s", log, result.Stdout)
			result.Succeeded(t)
			if refusal, _ := os.ReadFile(filepath.Join(result.Out, "refusal")); !strings.Contains(string(refusal), "don't land") {
				t.Errorf("without single steps, record said %q", refusal)
			}

			wait := readColumn(t, filepath.Join(result.Out, "profile"), profiles.MemoryWait).labelled("cpu_node", "0")
			local, remote := wait.under("dependent"), wait.under("independent")
			local.labelled("data", "first").labelled("mem_node", "0").wantShare(local, 0.95, 1)
			remote.labelled("data", "second").labelled("mem_node", "1").wantShare(remote, 0.95, 1)
			if !regexp.MustCompile(`(?m) 100\.0%\?? +\S+ MiB +0\.0%\?? +100\.0%\??  second$`).MatchString(result.Stdout) {
				t.Error("top does not show the second array as remote, and on node 1")
			}
		})
	}
}
