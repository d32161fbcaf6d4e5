package inspect

import (
	"cmp"
	"errors"
	"slices"
	"sort"
)

// An allocation is a range of the server's main segment of shared memory.
type allocation struct {
	name       string
	start, end uint64
}

// allocations are in order of address, and do not overlap.
type allocations []allocation

// anonymous is what pg_shmem_allocations calls the memory that has no entry.
const anonymous = "<anonymous>"

// find returns the zero allocation for an address outside the segment.
func (as allocations) find(address uint64) allocation {
	i := sort.Search(len(as), func(i int) bool { return as[i].end > address })
	if i == len(as) || as[i].start > address {
		return allocation{}
	}
	return as[i]
}

// The segment's header is a PGShmemHeader.
const (
	segmentMagic       = 679834894
	segmentSizeOffset  = 8
	segmentIndexOffset = 32
)

// The index is a hash table. It starts with a HASHHDR, which a directory of arrays of buckets follows.
// Each bucket points to a chain of elements: a link and a hash value, and then a ShmemIndexEnt.
const (
	hashCountOffset     = 8
	hashMaxBucketOffset = 784
	hashKeySizeOffset   = 800
	hashEntrySizeOffset = 808
	hashHeaderSize      = 848 // version 13 has one more word
	bucketsPerArray     = 256

	elementHeaderSize = 16
	keySize           = 48
	entrySize         = keySize + 3*pointerSize // the address, the size asked for, and the size given
)

// maxAllocations is far above the 60 to 80 that a server has.
const maxAllocations = 4096

var errIndexDiffers = errors.New("its index of them is not laid out as in the releases")

// readAllocations returns the rows of pg_shmem_allocations, and names what matters of the rest.
func readAllocations(p *program) (allocations, error) {
	m, start := p.memory, p.segment
	if m.uint32(start) != segmentMagic {
		return nil, errIndexDiffers
	}
	segment := allocation{anonymous, start, start + m.uint64(start+segmentSizeOffset)}
	index := m.uint64(start + segmentIndexOffset)

	named, err := readIndex(m, index, p.major)
	if err != nil {
		return nil, err
	}
	extendOwners(m, named)
	// The LWLocks have no entry, since the index needs one of them. They come just before it.
	if locks := p.pointer("MainLWLockArray"); segment.start < locks && locks < index {
		named = slices.Insert(named, 0, allocation{"MainLWLockArray", locks, index})
	}
	all, err := fill(segment, named)
	if err != nil || all.find(p.pointer("BufferBlocks")).name != "Buffer Blocks" {
		return nil, errIndexDiffers
	}
	return all, nil
}

// readIndex returns the entries in order of address.
func readIndex(m memory, index uint64, major int) (allocations, error) {
	count := m.uint64(index + hashCountOffset)
	maxBucket := uint64(m.uint32(index + hashMaxBucketOffset))
	if m.uint64(index+hashKeySizeOffset) != keySize || m.uint64(index+hashEntrySizeOffset) != entrySize ||
		count > maxAllocations || maxBucket > maxAllocations {
		return nil, errIndexDiffers
	}
	directory := index + hashHeaderSize
	if major == 13 {
		directory += pointerSize
	}

	var entries allocations
	for bucket := range maxBucket + 1 {
		array := m.uint64(directory + bucket/bucketsPerArray*pointerSize)
		element := m.uint64(array + bucket%bucketsPerArray*pointerSize)
		for ; element != 0; element = m.uint64(element) {
			entry := element + elementHeaderSize
			name, start := m.text(entry, keySize), m.uint64(entry+keySize)
			if !isName(name) || uint64(len(entries)) == count {
				return nil, errIndexDiffers
			}
			entries = append(entries, allocation{name, start, start + m.uint64(entry+keySize+2*pointerSize)})
		}
	}
	if uint64(len(entries)) != count {
		return nil, errIndexDiffers
	}
	slices.SortFunc(entries, func(a, b allocation) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end))
	})
	return entries, nil
}

// owners are entries for only the head of a structure. Its body comes next, without an entry:
// a hash table's buckets and elements, or before version 18 the PGPROCs.
var owners = []string{
	"Shared Buffer Lookup Table", "LOCK hash", "PROCLOCK hash",
	"PREDICATELOCKTARGET hash", "PREDICATELOCK hash", "SERIALIZABLEXID hash", "Proc Header",
}

// extendOwners makes each owner reach to the next entry, if it does point to what follows it.
func extendOwners(m memory, entries allocations) {
	for i := range len(entries) - 1 {
		entry := &entries[i]
		if !slices.Contains(owners, entry.name) {
			continue
		}
		// A directory's first pointer is the last that can be to the start of the body.
		for offset := uint64(0); offset <= hashHeaderSize+pointerSize; offset += pointerSize {
			if entry.start+offset < entry.end && m.uint64(entry.start+offset) == entry.end {
				entry.end = max(entry.end, entries[i+1].start)
				break
			}
		}
	}
}

// fill gives the segment's own name to what lies between the named parts.
// It fails if they overlap, or are not within it.
func fill(segment allocation, named allocations) (all allocations, err error) {
	next := segment.start
	for _, a := range append(named, allocation{start: segment.end, end: segment.end}) {
		if a.start < next || a.end < a.start {
			return nil, errIndexDiffers
		}
		if a.start > next {
			all = append(all, allocation{segment.name, next, a.start})
		}
		if a.end > a.start {
			all = append(all, a)
		}
		next = a.end
	}
	return all, nil
}
