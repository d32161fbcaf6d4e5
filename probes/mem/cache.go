package mem

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// window is how much of a file is mapped at a time.
	window = 64 << 20
	// stripe is the unit of interleaving. The page cache holds files in folios up to that size,
	// and a folio moves as a whole.
	stripe = 2 << 20
	// moveUnshared is MPOL_MF_MOVE, which leaves the pages that another process has mapped.
	moveUnshared = 2
)

// PlaceFile moves a file's cached pages to the nodes, interleaved if they are several. It neither
// reads nor evicts any. It returns the number of bytes that may still be cached elsewhere.
func PlaceFile(path string, nodes []int) (misplaced int64) {
	// To open a device or a FIFO could have effects. A file that has gone has no pages.
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return 0
	}
	// To others than a file's owner and writers, mincore says that every page is cached.
	if int(stat.Uid) != os.Geteuid() && os.Geteuid() != 0 && unix.Access(path, unix.W_OK) != nil {
		return stat.Size
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return stat.Size
	}
	defer unix.Close(fd)

	for offset := int64(0); offset < stat.Size; offset += window {
		length := min(stat.Size-offset, window)
		// Each file starts on a node of its own, or small ones would all go to the first.
		nodeAt := func(i int64) int { return nodes[(stat.Ino+uint64(offset+i)/stripe)%uint64(len(nodes))] }
		pages, err := placeWindow(fd, offset, length, nodeAt)
		if err != nil {
			return misplaced + stat.Size - offset
		}
		misplaced += pages * basePage
	}
	return misplaced
}

// placeWindow returns the number of pages that it could not move.
func placeWindow(fd int, offset, length int64, nodeAt func(offset int64) int) (int64, error) {
	memory, err := unix.Mmap(fd, offset, int(length), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return 0, err
	}
	defer unix.Munmap(memory) //nolint:errcheck // It was mapped.
	addresses, err := mapCachedPages(memory)
	if err != nil {
		return 0, err
	}

	var targets []int32
	keepMisplaced := func() error {
		nodes, err := NodesOf(os.Getpid(), addresses)
		all := addresses
		addresses, targets = nil, nil
		for i, node := range nodes {
			if target := nodeAt(int64(all[i] - address(memory))); node >= 0 && node != target {
				addresses = append(addresses, all[i])
				targets = append(targets, int32(target))
			}
		}
		return err
	}
	if err := keepMisplaced(); err != nil || len(addresses) == 0 {
		return 0, err
	}
	// Its result is not needed: the pages are looked up again.
	status := make([]int32, len(addresses))
	_, _, _ = unix.Syscall6(unix.SYS_MOVE_PAGES, 0, uintptr(len(addresses)), uintptr(unsafe.Pointer(&addresses[0])),
		uintptr(unsafe.Pointer(&targets[0])), uintptr(unsafe.Pointer(&status[0])), moveUnshared)
	err = keepMisplaced()
	return int64(len(addresses)), err
}

// mapCachedPages enters the cached pages of a file's mapping in the page table, where move_pages
// looks for them, and returns their addresses.
func mapCachedPages(memory []byte) (addresses []uint64, err error) {
	size := int(basePage)
	cached := make([]byte, (len(memory)+size-1)/size)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE,
		uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)), uintptr(unsafe.Pointer(&cached[0])))
	if errno != 0 {
		return nil, errno
	}
	if err := unix.Madvise(memory, unix.MADV_RANDOM); err != nil { // no read-ahead
		return nil, err
	}
	for first := 0; first < len(cached); first++ {
		end := first
		for ; end < len(cached) && cached[end]&1 != 0; end++ {
			addresses = append(addresses, address(memory[end*size:]))
		}
		if end > first {
			// Unlike a load, this does not raise SIGBUS if the file has shrunk.
			if err := unix.Madvise(memory[first*size:min(end*size, len(memory))], unix.MADV_POPULATE_READ); err != nil {
				return nil, err
			}
			first = end
		}
	}
	return addresses, nil
}
