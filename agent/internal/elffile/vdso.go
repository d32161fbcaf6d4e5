package elffile

import (
	"errors"
	"fmt"
	"os"

	"github.com/prometheus/procfs"

	"github.com/cacheprof/cacheprof/internal/safefile"
)

// VDSOPath is what the kernel calls the vDSO's mapping.
const VDSOPath = "[vdso]"

// VDSO returns the code that the kernel maps into every process. It reads our
// own copy, which is the same as that of any 64-bit target.
func VDSO() (*File, error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, fmt.Errorf("finding the vDSO: %w", err)
	}
	mappings, err := self.ProcMaps()
	if err != nil {
		return nil, fmt.Errorf("finding the vDSO: %w", err)
	}
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return nil, fmt.Errorf("reading the vDSO: %w", err)
	}
	defer memory.Close()
	for _, m := range mappings {
		if m.Pathname == VDSOPath {
			image := make([]byte, m.EndAddr-m.StartAddr)
			if _, err := memory.ReadAt(image, int64(m.StartAddr)); err != nil {
				return nil, fmt.Errorf("reading the vDSO: %w", err)
			}
			return parse(safefile.FromBytes(image), VDSOPath)
		}
	}
	return nil, errors.New("this kernel maps no vDSO")
}
