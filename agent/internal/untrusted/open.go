package untrusted

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// The "regular files" of these file systems are the kernel's controls and streams, or a device's
// registers. The last three are configfs, fusectl and nfsd.
var kernelFileSystems = []uint32{
	unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC, unix.SECURITYFS_MAGIC,
	unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC, unix.RDTGROUP_SUPER_MAGIC, unix.BPF_FS_MAGIC,
	unix.EFIVARFS_MAGIC, unix.PSTOREFS_MAGIC, unix.SELINUX_MAGIC, unix.SMACK_MAGIC, unix.XENFS_SUPER_MAGIC,
	unix.ANON_INODE_FS_MAGIC, unix.NSFS_MAGIC, 0x62656570, 0x65735543, 0x6e667364,
}

// Open opens a file for reading, resolving path and its symbolic links as if root were "/". A nil
// root is our own. A FIFO, device, socket or file of the kernel's is refused without being opened.
func Open(root *os.File, path string) (*File, error) {
	file, err := open(root, path)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return file, nil
}

func open(root *os.File, path string) (*File, error) {
	handle, err := resolve(root, path)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)

	var stat unix.Stat_t
	var system unix.Statfs_t
	switch err := errors.Join(unix.Fstat(handle, &stat), unix.Fstatfs(handle, &system)); {
	case err != nil:
		return nil, err
	case stat.Mode&unix.S_IFMT != unix.S_IFREG || slices.Contains(kernelFileSystems, uint32(system.Type)):
		return nil, errors.New("not a regular file")
	case stat.Size == 0: // as are the streams of most file systems that the list lacks
		return nil, errors.New("the file is empty")
	}

	// Without O_NONBLOCK, the holder of a lease on the file could make us wait.
	fd, err := unix.Open(pathOf(handle), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	file := newFile(&stat)
	file.original = os.NewFile(uintptr(fd), path)
	return file, nil
}

// resolve returns a descriptor that names what is at path, but has not opened it.
func resolve(root *os.File, path string) (int, error) {
	folder, how := unix.AT_FDCWD, unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC}
	if root != nil {
		folder, how.Resolve = int(root.Fd()), unix.RESOLVE_IN_ROOT
	}
	handle, err := unix.Openat2(folder, path, &how)
	// A rename or mount anywhere on the host can spoil the resolution of "..".
	for try := 0; errors.Is(err, unix.EAGAIN) && try < 8; try++ {
		handle, err = unix.Openat2(folder, path, &how)
	}
	return handle, err
}

func pathOf(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }
