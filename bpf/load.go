package bpf

import (
	"errors"
	"fmt"
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"
)

const kernelBTF = "/sys/kernel/btf/vmlinux"

// kernelTypes describe the kernel's structures, if it has BTF.
type kernelTypes struct {
	spec  *btf.Spec
	known bool
}

func readKernelTypes(btfPath string) (types kernelTypes, err error) {
	if _, err = os.Stat(btfPath); err == nil {
		types.known = true
		types.spec, err = btf.LoadKernelSpec()
	} else {
		// Against no types at all, every relocation fails in code that has_btf makes dead.
		types.spec, err = new(btf.Builder).Spec()
	}
	if err != nil {
		return types, fmt.Errorf("read the kernel's BTF: %w", err)
	}
	return types, nil
}

// checkDescriptors makes sure of enough for loading a collection. Short of them, cilium's probes
// would report, and remember, that the kernel lacks some feature.
func checkDescriptors() error {
	const needed = 16
	for range needed {
		fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
		if err != nil {
			return fmt.Errorf("cannot load a BPF program: %w; raise ulimit -n", err)
		}
		defer unix.Close(fd)
	}
	return nil
}

// Seal ends the loading of programs on the ring, and frees the kernel's types, which would
// otherwise be most of the work of each garbage collection.
func (r *Ring) Seal() {
	r.kernelTypes = func() (kernelTypes, error) { return kernelTypes{}, errors.New("the ring is sealed") }
}

// load puts a collection into the kernel, sharing this ring's maps.
func (r *Ring) load(spec *ebpf.CollectionSpec, constants map[string]any, objects any) error {
	if err := checkDescriptors(); err != nil {
		return err
	}
	var namespace unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &namespace); err != nil {
		return fmt.Errorf("find this process's PID namespace: %w", err)
	}
	const initialNamespace = 0xEFFFFFFC // PROC_PID_INIT_INO
	if namespace.Ino != initialNamespace {
		// The helper wants the kernel's own encoding of a device number.
		constants["pidns_device"] = uint64(unix.Major(namespace.Dev))<<20 | uint64(unix.Minor(namespace.Dev))
		constants["pidns_inode"] = namespace.Ino
	}
	types, err := r.kernelTypes()
	if err != nil {
		return err
	}
	constants["has_btf"] = types.known
	for name, value := range constants {
		if err := spec.Variables[name].Set(value); err != nil {
			return err
		}
	}

	shared := map[string]*ebpf.Map{"ring": r.ring}
	if scratches := spec.Maps["scratches"]; scratches != nil {
		scratches.MaxEntries = r.scratches.MaxEntries()
		shared["scratches"] = r.scratches
	}
	return spec.LoadAndAssign(objects, &ebpf.CollectionOptions{
		MapReplacements: shared,
		Programs:        ebpf.ProgramOptions{KernelTypes: types.spec},
	})
}
