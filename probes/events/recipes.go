package events

// To support another CPU, add a recipe here and a machine to TestRecipes. Then
// "go test ./probes/events -update" lists it in the docs, and "cacheprof selftest" checks it.

// recipe says what the portable names mean on one family of CPUs.
type recipe struct {
	name string
	// cpus is a regular expression for the whole of sysfs.CPU.ID. The first match wins.
	cpus string
	// source is what vouches for the encodings, under Linux's tools/perf/pmu-events/arch/.
	// That is Linux 6.12, unless the recipe says otherwise.
	source string
	// events is for the PMU "cpu", "cpu_core" or Arm's, and atom for "cpu_atom".
	events, atom encodings
}

type encodings map[string]encoding

type encoding struct {
	terms   string // as between the slashes of cpu/.../; " + " joins events that add up
	precise bool   // a sample can name the very instruction, and its data address
	caveat  string // how it differs from what the portable name promises
}

// Intel's generic LLC events take one of a core's two offcore registers each, and
// cannot be precise. Retired loads by source have neither fault. All are in cache.json.
var (
	// MEM_LOAD_RETIRED.L2_MISS and L3_MISS
	intelL2Miss = encoding{terms: "event=0xd1,umask=0x10", precise: true}
	intelL3Miss = encoding{terms: "event=0xd1,umask=0x20", precise: true}
	// MEM_LOAD_L3_MISS_RETIRED.LOCAL_DRAM, and REMOTE_DRAM with REMOTE_HITM and REMOTE_FWD
	intelLocal  = encoding{terms: "event=0xd3,umask=0x01", precise: true}
	intelRemote = encoding{terms: "event=0xd3,umask=0x0e", precise: true}
	// SW_PREFETCH_ACCESS.ANY, which moved with the Golden Cove core
	skylakePrefetch = encoding{terms: "event=0x32,umask=0x0f"}
	goldenPrefetch  = encoding{terms: "event=0x40,umask=0x0f"}
	// L2_RQSTS.SWPF_MISS, and HWPF_MISS, which Haswell calls L2_PF_MISS
	intelSWFills = encoding{terms: "event=0x24,umask=0x28", caveat: intoL2}
	intelHWFills = encoding{terms: "event=0x24,umask=0x30", caveat: intoL2}

	haswellL3Miss = encoding{terms: intelL3Miss.terms, precise: true, caveat: errata}
	haswellLocal  = encoding{terms: intelLocal.terms, precise: true, caveat: errata}
	// MEM_LOAD_UOPS_L3_MISS_RETIRED.REMOTE_DRAM, REMOTE_HITM and REMOTE_FWD
	haswellRemote = encoding{terms: "event=0xd3,umask=0x34", precise: true, caveat: errata}

	// L2_RQSTS.PF_MISS
	skylakeFills = encoding{terms: "event=0x24,umask=0x38", caveat: intoL2 + ", for software prefetches too"}
	// MEM_LOAD_RETIRED.L3_MISS, on one-socket parts that lack event 0xd3
	clientLocal = encoding{terms: intelL3Miss.terms, precise: true, caveat: oneSocket}

	// Linux gives the events of the efficiency cores no data address, so they are not taken as precise.
	// MEM_LOAD_UOPS_RETIRED.L2_MISS
	atomL2Miss = encoding{terms: "event=0xd1,umask=0x80"}
	// MEM_LOAD_UOPS_L3_MISS_RETIRED.ALL, LOCAL_DRAM, and REMOTE_DRAM_OR_NOFWD with REMOTE_FWD_*
	forestL3Miss = encoding{terms: "event=0xd3,umask=0xff"}
	forestLocal  = encoding{terms: "event=0xd3,umask=0x01"}
	forestRemote = encoding{terms: "event=0xd3,umask=0x0e", caveat: remoteSnoop}

	hybridCore = encodings{
		llcLoads: intelL2Miss, llcMisses: intelL3Miss, localDRAM: intelLocal,
		prefetches: goldenPrefetch, swFills: intelSWFills, hwFills: intelHWFills,
	}
)

// The caveats that several recipes share, or that are too long for their line.
const (
	intoL2      = "lines brought into L2"
	errata      = "Intel lists errata for this event on this CPU: run cacheprof selftest"
	oneSocket   = "every last-level miss, as this CPU has one socket"
	remoteSnoop = "loads from local memory count too if they waited for a snoop of another socket"
	demandFills = "demand fills, which stores may cause too"
	zen2Cache   = demandFills + "; a hit in another core complex of this node counts as a hit"
	armReads    = "reads, which prefetches may cause too, of a cache inside the cluster unless firmware has set EXTLLC"
	swFillsToo  = "software prefetches' fills too"
)

var recipes = []recipe{
	{
		name: "Intel Haswell and Broadwell servers", cpus: "GenuineIntel-6-(3F|4F|56)",
		source: "x86/{haswellx,broadwellx,broadwellde}/cache.json",
		events: encodings{
			llcLoads: intelL2Miss, llcMisses: haswellL3Miss, localDRAM: haswellLocal, remoteDRAM: haswellRemote,
			hwFills: intelHWFills,
		},
	},
	{
		name: "Intel Haswell and Broadwell clients", cpus: "GenuineIntel-6-(3C|45|46|3D|47)",
		source: "x86/{haswell,broadwell}/cache.json",
		events: encodings{llcLoads: intelL2Miss, llcMisses: haswellL3Miss, localDRAM: haswellLocal, hwFills: intelHWFills},
	},
	{
		name: "Intel Skylake and Cascade Lake servers", cpus: "GenuineIntel-6-55",
		source: "x86/{skylakex,cascadelakex}/cache.json",
		events: encodings{
			llcLoads: intelL2Miss, llcMisses: intelL3Miss, localDRAM: intelLocal, remoteDRAM: intelRemote,
			prefetches: skylakePrefetch, hwFills: skylakeFills,
		},
	},
	{
		name: "Intel Skylake to Comet Lake clients", cpus: "GenuineIntel-6-(4E|5E|8E|9E|A5|A6)",
		source: "x86/skylake/cache.json",
		events: encodings{
			llcLoads: intelL2Miss, llcMisses: intelL3Miss, localDRAM: clientLocal,
			prefetches: skylakePrefetch, hwFills: skylakeFills,
		},
	},
	{
		name: "Intel Ice Lake servers", cpus: "GenuineIntel-6-(6A|6C)",
		source: "x86/icelakex/cache.json",
		events: encodings{
			llcLoads: intelL2Miss, llcMisses: intelL3Miss, localDRAM: intelLocal, remoteDRAM: intelRemote,
			prefetches: skylakePrefetch, swFills: intelSWFills,
		},
	},
	{
		name: "Intel Ice, Tiger and Rocket Lake clients", cpus: "GenuineIntel-6-(7D|7E|8C|8D|A7)",
		source: "x86/{icelake,tigerlake,rocketlake}/cache.json",
		events: encodings{
			llcLoads: intelL2Miss, llcMisses: intelL3Miss, localDRAM: clientLocal,
			prefetches: skylakePrefetch, swFills: intelSWFills,
		},
	},
	{
		name: "Intel Sapphire, Emerald and Granite Rapids", cpus: "GenuineIntel-6-(8F|CF|AD|AE)",
		source: "x86/{sapphirerapids,emeraldrapids,graniterapids}/cache.json",
		events: encodings{
			llcLoads: intelL2Miss, llcMisses: intelL3Miss, localDRAM: intelLocal, remoteDRAM: intelRemote,
			prefetches: goldenPrefetch, swFills: intelSWFills, hwFills: intelHWFills,
		},
	},
	{ // Event 0xd3's umasks, apart from the local one, came with version 1.12 of Intel's list.
		name: "Intel Sierra Forest", cpus: "GenuineIntel-6-AF",
		source: "x86/sierraforest/cache.json",
		events: encodings{
			llcLoads: atomL2Miss, llcMisses: forestL3Miss, localDRAM: forestLocal, remoteDRAM: forestRemote,
		},
	},
	{ // later than Linux 6.12
		name: "Intel Clearwater Forest", cpus: "GenuineIntel-6-DD",
		source: "x86/clearwaterforest/cache.json",
		events: encodings{
			llcLoads: atomL2Miss, llcMisses: forestL3Miss, localDRAM: forestLocal, remoteDRAM: forestRemote,
			hwFills: {terms: "event=0x24,umask=0x48", caveat: intoL2}, // L2_REQUEST.HWPF_MISS
		},
	},
	{
		name: "Intel Alder and Raptor Lake", cpus: "GenuineIntel-6-(97|9A|B7|BA|BF)",
		source: "x86/alderlake/cache.json",
		events: hybridCore,
		atom: encodings{ // MEM_LOAD_UOPS_RETIRED.L3_HIT and DRAM_HIT
			llcLoads:  {terms: "event=0xd1,umask=0x04 + event=0xd1,umask=0x80", precise: true},
			llcMisses: {terms: "event=0xd1,umask=0x80", precise: true},
			localDRAM: {terms: "event=0xd1,umask=0x80", precise: true},
		},
	},
	{
		name: "Intel Meteor Lake", cpus: "GenuineIntel-6-(AA|AC)",
		source: "x86/meteorlake/cache.json",
		events: hybridCore,
		atom: encodings{
			llcLoads:  atomL2Miss,
			llcMisses: {terms: "event=0xd4,umask=0x02"}, // MEM_LOAD_UOPS_MISC_RETIRED.LOCAL_DRAM
			localDRAM: {terms: "event=0xd4,umask=0x02"},
		},
	},

	// Zen counts fills by source: 0x43 on demand, 0x59 and 0x5a for prefetches. In the umask,
	// 0x01 is this core's L2, 0x02 its complex, 0x04 another complex, 0x08 local DRAM, 0x10 a
	// remote cache, 0x40 remote DRAM and 0x80 extension memory. None can be precise: the
	// kernel hands precise events to IBS, which takes only cycles and micro-ops.
	{
		name: "AMD Zen 2", cpus: "AuthenticAMD-23-[3-9A-F].",
		source: "x86/amdzen2/memory.json",
		events: encodings{
			llcLoads:   {terms: "event=0x43,umask=0x5a", caveat: demandFills},
			llcMisses:  {terms: "event=0x43,umask=0x58", caveat: zen2Cache},
			localDRAM:  {terms: "event=0x43,umask=0x08", caveat: demandFills},
			remoteDRAM: {terms: "event=0x43,umask=0x50", caveat: demandFills},
			prefetches: {terms: "event=0x4b,umask=0x07"},
			swFills:    {terms: "event=0x59,umask=0x5b"},
			hwFills:    {terms: "event=0x5a,umask=0x5b"},
		},
	},
	{
		name: "AMD Zen 3", cpus: "AuthenticAMD-25-[0245].",
		source: "x86/amdzen3/memory.json",
		events: encodings{
			llcLoads:   {terms: "event=0x43,umask=0x5e", caveat: demandFills},
			llcMisses:  {terms: "event=0x43,umask=0x5c", caveat: demandFills},
			localDRAM:  {terms: "event=0x43,umask=0x08", caveat: demandFills},
			remoteDRAM: {terms: "event=0x43,umask=0x50", caveat: demandFills},
			prefetches: {terms: "event=0x4b,umask=0x07"},
			swFills:    {terms: "event=0x59,umask=0x5f"},
			hwFills:    {terms: "event=0x5a,umask=0x5f"},
		},
	},
	{
		name: "AMD Zen 4 and 5", cpus: "AuthenticAMD-(25-..|26-[012467].)",
		source: "x86/{amdzen4/cache,amdzen5/load-store}.json",
		events: encodings{
			llcLoads:   {terms: "event=0x43,umask=0xde", caveat: demandFills},
			llcMisses:  {terms: "event=0x43,umask=0xdc", caveat: demandFills},
			localDRAM:  {terms: "event=0x43,umask=0x08", caveat: demandFills},
			remoteDRAM: {terms: "event=0x43,umask=0x50", caveat: demandFills},
			prefetches: {terms: "event=0x4b,umask=0x07"},
			swFills:    {terms: "event=0x59,umask=0xdf"},
			hwFills:    {terms: "event=0x5a,umask=0xdf"},
		},
	},

	{ // N3 and V3 are later than Linux 6.12. Cobalt 100 is an N2 (arch/arm64/include/asm/cputype.h).
		name:   "Arm Neoverse N1 to N3 and V1 to V3, and Cobalt 100",
		cpus:   "arm-41-(D0C|D40|D49|D4F|D83|D84|D8E)|arm-6D-D49",
		source: "arm64/arm/neoverse-*/{ll_cache,memory}.json",
		events: encodings{
			llcLoads:  {terms: "event=0x36", caveat: armReads}, // LL_CACHE_RD
			llcMisses: {terms: "event=0x37", caveat: armReads}, // LL_CACHE_MISS_RD
			// REMOTE_ACCESS
			remoteDRAM: {terms: "event=0x31", caveat: "every access that another chip answered"},
		},
	},
	{ // Its cores have no event for the system cache or for another chip.
		name: "AmpereOne", cpus: "arm-C0-AC[34]",
		source: "arm64/ampere/ampereone{,x}/cache.json",
	},

	// POWER's generic LLC-loads is L3 hits alone. PM_DATA_FROM_L2MISS (0x200fe) is hits
	// and misses in one counter, beside PM_DATA_FROM_L3MISS (0x300fe). Local is PM_DATA_FROM_LMEM.
	// Remote is RMEM + DMEM + OFF_CHIP_CACHE, which POWER10 splits into RL2L3 + DL2L3.
	{
		name: "POWER8", cpus: "pvr-(004[bcd]|0066)",
		source: "powerpc/power8/{cache,memory,other}.json",
		events: encodings{
			llcLoads:   {terms: "event=0x200fe"},
			llcMisses:  {terms: "event=0x300fe"},
			localDRAM:  {terms: "event=0x2c048"},
			remoteDRAM: {terms: "event=0x3c04a + event=0x4c04c + event=0x4c04a"},
			prefetches: {terms: "event=0xc898"},                                              // PM_LSU_L1_SW_PREF
			hwFills:    {terms: "event=0xd8b8", caveat: "prefetches into L1, filled or not"}, // PM_LSU_L1_PREF
		},
	},
	{
		name: "POWER9", cpus: "pvr-004e",
		source: "powerpc/power9/{translation,marked,pipeline,other}.json",
		events: encodings{
			llcLoads:   {terms: "event=0x200fe"},
			llcMisses:  {terms: "event=0x300fe"},
			localDRAM:  {terms: "event=0x2c048"},
			remoteDRAM: {terms: "event=0x3c04a + event=0x4c04c + event=0x4c04a"},
			prefetches: {terms: "event=0xe880"},                      // PM_L1_SW_PREF
			hwFills:    {terms: "event=0x20054", caveat: swFillsToo}, // PM_L1_PREF
		},
	},
	{
		name: "POWER10 and 11", cpus: "pvr-008[02]",
		source: "powerpc/power10/{datasource,cache}.json",
		events: encodings{
			llcLoads:  {terms: "event=0x200fe"},
			llcMisses: {terms: "event=0x300fe"},
			localDRAM: {terms: "event=0x094040000000c040"},
			remoteDRAM: {terms: "event=0x0d4040000000c040 + event=0x0f4040000000c040 + " +
				"event=0x0c0340000000c040 + event=0x0e0340000000c040"},
			hwFills: {terms: "event=0x1002c", caveat: swFillsToo}, // PM_LD_PREFETCH_CACHE_LINE_MISS
		},
	},
}
