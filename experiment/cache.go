package experiment

// A Cache says where a timed run finds its data.
type Cache string

// The places where data can be when a run starts.
const (
	Hot  Cache = "hot"  // in the program's own buffer pool, such as PostgreSQL's shared buffers
	Warm Cache = "warm" // in the kernel's page cache, but not in the pool
	Cold Cache = "cold" // only on the disk
)

// AllCaches lists them from the nearest to the furthest.
var AllCaches = []Cache{Hot, Warm, Cold}
