package heap

import "fmt"

// checksumState is whether a cluster keeps page checksums. One that turns them off leaves the old ones in place.
type checksumState int

const (
	checksumsUnknown checksumState = iota
	checksumsOff
	checksumsOn
)

// verifyChecksum checks a page with a sound header.
func (p Page) verifyChecksum(block int, state checksumState) error {
	stored := p.field(pageChecksum)
	isNew := p.field(pageUpper) == 0
	switch {
	case state == checksumsOff, isNew, state == checksumsUnknown && stored == 0, stored == p.checksum(block):
		return nil
	case state == checksumsUnknown:
		return fmt.Errorf("page %d: the checksum is wrong; %s. "+
			"If its cluster has turned checksums off, read the file in its data directory", block, damaged)
	}
	return fmt.Errorf("page %d: the checksum is wrong; %s", block, damaged)
}

// checksumSeeds start the 32 hashes that a page's checksum runs side by side.
var checksumSeeds = [32]uint32{
	0x5b1f36e9, 0xb8525960, 0x02ab50aa, 0x1de66d2a, 0x79ff467a, 0x9bb9f8a3, 0x217e7cd2, 0x83e13d2c,
	0xf8d4474f, 0xe39eb970, 0x42c6ae16, 0x993216fa, 0x7b093b5d, 0x98daff3c, 0xf718902a, 0x0b1c9cdb,
	0xe58f764b, 0x187636bc, 0x5d7b3bb1, 0xe73de7de, 0x92bec979, 0xcca6c0b2, 0x304a0979, 0x85aa43d4,
	0x783125bb, 0x6ca8eaa2, 0xe407eac6, 0x4b5cfc3e, 0x9fbf8c76, 0x15ca20be, 0xf2ca9fd3, 0x959bd756,
}

// checksum returns what the server's pg_checksum_page does, which is never 0.
func (p Page) checksum(block int) int {
	mix := func(hash, word uint32) uint32 {
		const fnvPrime = 16777619
		hash ^= word
		return hash*fnvPrime ^ hash>>17
	}
	hashes := checksumSeeds
	hashes[pageChecksum/4] ^= uint32(p.field(pageChecksum)) // cancels the field itself, which counts as 0
	for rest := p; len(rest) > 0; rest = rest[4*len(hashes):] {
		words := (*[4 * len(hashes)]byte)(rest)
		for i := range hashes {
			hashes[i] = mix(hashes[i], le.Uint32(words[4*i:4*i+4]))
		}
	}
	folded := uint32(block)
	for _, hash := range hashes {
		folded ^= mix(mix(hash, 0), 0)
	}
	return int(folded%65535) + 1
}
