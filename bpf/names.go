package bpf

import (
	"strings"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// KernelNames returns the name of the kernel's function at each address, or "".
func KernelNames(addresses []uint64) ([]string, error) {
	if err := checkDescriptors(); err != nil {
		return nil, err
	}
	var objects nameObjects
	if err := loadNameObjects(&objects, nil); err != nil {
		return nil, err
	}
	defer objects.Close()

	names := make([]string, len(addresses))
	answer := make([]byte, objects.Name.Size())
	for i, address := range addresses {
		if _, err := objects.NameAddress.Run(&ebpf.RunOptions{Context: address}); err != nil {
			return nil, err
		}
		if err := objects.Name.Get(answer); err != nil {
			return nil, err
		}
		if name, _, _ := strings.Cut(unix.ByteSliceToString(answer), " "); !strings.HasPrefix(name, "0x") {
			names[i] = name
		}
	}
	return names, nil
}
