package testbed

import "runtime"

// Arch is an architecture that cacheprof supports, as GOARCH spells it.
type Arch string

// The supported architectures, and the one that this test runs on.
const (
	AMD64   Arch = "amd64"
	ARM64   Arch = "arm64"
	PPC64LE Arch = "ppc64le"
	Native       = Arch(runtime.GOARCH)
)

// Arches lists every supported architecture.
var Arches = []Arch{AMD64, ARM64, PPC64LE}

// platform is what the compilers, Debian and QEMU each call an architecture.
type platform struct {
	triplet      string
	debian       string
	kernelFlavor string
	userEmulator string
	console      string
	machine      []string
}

var platforms = map[Arch]platform{
	AMD64: {
		triplet: "x86_64-linux-gnu", debian: "amd64", kernelFlavor: "amd64",
		userEmulator: "qemu-x86_64", console: "ttyS0",
		// Opening a perf event makes this kernel patch itself by way of a breakpoint. With a thread for each
		// CPU, QEMU 7.2 can keep its translation of that breakpoint, and the other CPU traps on it for ever.
		machine: []string{"qemu-system-x86_64", "-machine", "q35", "-cpu", "max", "-accel", "tcg,thread=single"},
	},
	ARM64: {
		triplet: "aarch64-linux-gnu", debian: "arm64", kernelFlavor: "arm64",
		userEmulator: "qemu-aarch64", console: "ttyAMA0",
		machine: []string{"qemu-system-aarch64", "-machine", "virt,gic-version=3", "-cpu", "neoverse-n1,pmu=on"},
	},
	PPC64LE: {
		triplet: "powerpc64le-linux-gnu", debian: "ppc64el", kernelFlavor: "powerpc64le",
		userEmulator: "qemu-ppc64le", console: "hvc0",
		// The emulator has no Spectre workarounds, and warns unless told so.
		machine: []string{"qemu-system-ppc64", "-cpu", "power9", "-machine",
			"pseries,x-vof=on,cap-cfpc=broken,cap-sbbc=broken,cap-ibs=broken,cap-ccf-assist=off"},
	},
}

// Tool returns the name of gcc or one of binutils for the architecture.
func (a Arch) Tool(name string) string { return platforms[a].triplet + "-" + name }

// Emulator returns the words to put before a program of this architecture to
// run it here. A foreign program runs without NUMA and perf system calls.
func (a Arch) Emulator() []string {
	if a == Native {
		return nil
	}
	return []string{platforms[a].userEmulator, "-L", "/usr/" + platforms[a].triplet}
}
