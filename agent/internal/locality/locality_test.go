package locality

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

const (
	kib, mib = 1 << 10, 1 << 20
	base     = 1 << 40
	mapping  = 4 << 30 // the extent of every object, so that only the addresses tell
)

var testCache = Cache{Size: 512 * kib, LineSize: 64}

// A pattern returns the nth of total samples, and whether it waited.
type pattern func(r *rand.Rand, n, total int) (s Sample, waits bool)

func within(r *rand.Rand, start, size uint64) Sample {
	return Sample{Address: base + start + r.Uint64N(size)&^7}
}

func uniform(size uint64) pattern {
	return func(r *rand.Rand, _, _ int) (Sample, bool) { return within(r, 0, size), size > testCache.Size }
}

// scattered uses lines that lie far apart in 256 MiB.
func scattered(lines uint64) pattern {
	return func(r *rand.Rand, _, _ int) (Sample, bool) {
		line := rand.NewPCG(r.Uint64N(lines), 7).Uint64() % (256 * mib / 64)
		return Sample{Address: base + 64*line}, 64*lines > testCache.Size
	}
}

// skewed uses 1500 lines of another object, a few of them much more than the rest.
func skewed(r *rand.Rand, _, _ int) (Sample, bool) {
	rank := uint64(math.Pow(1500, r.Float64()))
	return Sample{Address: 2*base + rank*7919%16384*64, Object: 1}, false
}

func mix(share float64, a, b pattern) pattern {
	return func(r *rand.Rand, n, total int) (Sample, bool) {
		if r.Float64() < share {
			return a(r, n, total)
		}
		return b(r, n, total)
	}
}

// phases works on one piece after another, for some samples each.
func phases(size uint64, length int) pattern {
	return func(r *rand.Rand, n, _ int) (Sample, bool) {
		return within(r, uint64(n/length)*size, size), size > testCache.Size
	}
}

// threads deals the samples out to threads, each with its own copy of the data at a multiple of apart.
func threads(count int, apart uint64, p pattern) pattern {
	return func(r *rand.Rand, n, total int) (Sample, bool) {
		s, waits := p(r, n/count, total/count)
		s.Thread = uint32(n % count)
		s.Address += uint64(s.Thread) * apart
		return s, waits
	}
}

// objects spreads the samples over many small objects, each of which would fit.
func objects(count, size uint64) pattern {
	return func(r *rand.Rand, _, _ int) (Sample, bool) {
		object := r.Uint64N(count)
		s := within(r, object*2*size, size)
		s.Extent, s.Object = size, uint32(object)
		return s, count*size > testCache.Size
	}
}

// stream walks through 1 GiB by words. Of its samples, a share wait at the first word of a line.
func stream(share float64) pattern {
	return func(r *rand.Rand, n, _ int) (Sample, bool) {
		s := within(r, uint64(n)*4*mib%(1<<30), 4*kib)
		s.Stride = 8
		waits := r.Float64() < share
		if waits {
			s.Address &^= 63
		}
		return s, waits
	}
}

// stuttering samples each access three times.
func stuttering(p pattern) pattern {
	return func(_ *rand.Rand, n, total int) (Sample, bool) {
		s, waits := p(rand.New(rand.NewPCG(uint64(n/3), 3)), n, total)
		s.Again = n%3 > 0
		return s, waits
	}
}

func probes(r *rand.Rand, _, _ int) (Sample, bool) {
	s := within(r, 0, 256*mib)
	s.Stride = 8
	return s, true
}

func draw(p pattern, seed uint64, total int) (samples []Sample, waiting float64) {
	r := rand.New(rand.NewPCG(seed, 14))
	for n := range total {
		s, waits := p(r, n, total)
		s.Time, s.Size = uint64(n), 8
		if s.Extent == 0 {
			s.Extent = mapping
		}
		samples = append(samples, s)
		if waits {
			waiting++
		}
	}
	return samples, waiting / float64(total)
}

func TestWaitingShare(t *testing.T) {
	all := []int{12, 50, 300, 2000, 16000}
	for _, c := range []struct {
		name    string
		pattern pattern
		samples []int
	}{
		{"one line", uniform(64), all},
		{"4 KiB", uniform(4 * kib), all},
		{"half the cache", uniform(256 * kib), all},
		{"three quarters of the cache", uniform(384 * kib), all},
		{"twice the cache", uniform(mib), all[1:]},
		{"4 times the cache", uniform(2 * mib), all},
		{"16 times the cache", uniform(8 * mib), all},
		{"1 GiB", uniform(1 << 30), all},
		{"50 lines far apart", scattered(50), all[2:]},
		{"4000 lines far apart", scattered(4000), all[3:]},
		{"60000 lines far apart", scattered(60000), all},
		{"a little hot data in cold", mix(0.1, uniform(16*kib), uniform(256*mib)), all[2:]},
		{"much hot data in cold", mix(0.9, uniform(256*kib), uniform(256*mib)), all[2:]},
		{"hot data in 4 MiB", mix(0.5, uniform(64*kib), uniform(4*mib)), all[2:]},
		{"hot lines among cold", mix(0.5, scattered(32), uniform(256*mib)), all[2:]},
		{"many hot lines among cold", mix(0.5, scattered(500), uniform(256*mib)), all[3:]},
		{"a little cold data beside a database's heap", mix(0.9, skewed, uniform(256*mib)), all[3:]},
		{"two cold arrays", mix(0.5, uniform(4*mib), uniform(1<<30)), all},
		{"small pieces in turn", phases(128*kib, 100), all},
		{"small pieces in quick turn", phases(64*kib, 10), all},
		{"large pieces in turn", phases(4*mib, 100), all},
		{"threads with small arrays", threads(32, mib, uniform(256*kib)), all[2:]},
		{"threads with one large array", threads(32, 0, uniform(16*mib)), all},
		{"many short processes, small", threads(1000, 0, uniform(64*kib)), all},
		{"many short processes, large", threads(1000, 0, uniform(64*mib)), all},
		{"a few small objects", objects(16, 4*kib), all},
		{"objects that fit only one at a time", objects(16, 256*kib), all[2:]},
		{"many small objects", objects(4096, 16*kib), all[2:]},
		{"a stream that never waits", stream(0), all[3:]},
		{"a stream that waits for half", stream(0.5), all[2:]},
		{"a stream that always waits", stream(1), all},
		{"interrupts that follow each other at once", stuttering(uniform(16 * mib)), all},
		{"hash probes", probes, all},
	} {
		for _, total := range c.samples {
			t.Run(fmt.Sprintf("%s/%d", c.name, total), func(t *testing.T) {
				seeds := max(4000/total, 1)
				var wrong float64
				for seed := range seeds {
					samples, want := draw(c.pattern, uint64(seed), total)
					for _, v := range testCache.Judge(samples) {
						want -= float64(v.Wait) / float64(total)
					}
					wrong += math.Abs(want) / float64(seeds)
				}
				if wrong > 0.05 {
					t.Errorf("the share that waited is off by %.1f points on average", 100*wrong)
				}
			})
		}
	}
}

func TestSamplesWithoutAddressFollowTheirInstruction(t *testing.T) {
	samples, _ := draw(uniform(1<<30), 1, 100)
	samples = append(samples, Sample{Site: 0}, Sample{Site: 1})
	verdicts := testCache.Judge(samples)
	if same, other := verdicts[100].Wait, verdicts[101].Wait; same != 1 || other != 0 {
		t.Errorf("waits are %v at the same instruction and %v at another, want 1 and 0", same, other)
	}
}

func TestSpreads(t *testing.T) {
	for _, size := range []uint64{64, 4 * kib, 256 * kib, 256 * mib} {
		samples, _ := draw(threads(2, 1<<34, uniform(size)), 1, 2000)
		if got := float64(testCache.Spreads(samples)[0]); math.Abs(got/float64(2*size)-1) > 0.15 {
			t.Errorf("two pieces of %d bytes spread over %.0f", size, got)
		}
	}
}

func TestSharing(t *testing.T) {
	const total = 400
	// Each case says what thread n%2 does in the nth sample.
	for _, c := range []struct {
		name string
		edit func(s *Sample, n uint64)
		want [2]Sharing
	}{
		{"neighbouring counters", func(s *Sample, n uint64) { s.Address += n % 2 * 8 }, [2]Sharing{1, 1}},
		{"neighbouring counters whose work moves between threads", func(s *Sample, n uint64) {
			s.Address += n % 2 * 8
			s.Thread, s.CPU = uint32(n+n/50)%2, uint32(n+n/50)%2
		}, [2]Sharing{1, 1}},
		{"one counter", func(*Sample, uint64) {}, [2]Sharing{2, 2}},
		{"overlapping bytes", func(s *Sample, n uint64) { s.Address += n % 2 * 4 }, [2]Sharing{2, 2}},
		{"a reader of what is written", func(s *Sample, n uint64) { s.Write = n%2 == 0 }, [2]Sharing{2, 2}},
		{"a reader beside it", func(s *Sample, n uint64) { s.Write, s.Address = n%2 == 0, base+n%2*8 }, [2]Sharing{1, 1}},
		{"padded counters", func(s *Sample, n uint64) { s.Address += n % 2 * 64 }, [2]Sharing{}},
		{"a table", func(s *Sample, _ uint64) { s.Write = false }, [2]Sharing{}},
		{"a table that is filled first", func(s *Sample, n uint64) {
			if s.Write = n < 50; s.Write {
				s.Thread, s.CPU = 0, 0
			}
		}, [2]Sharing{}},
		{"one CPU", func(s *Sample, _ uint64) { s.CPU = 0 }, [2]Sharing{}},
		{"one thread that migrates", func(s *Sample, _ uint64) { s.Thread = 0 }, [2]Sharing{}},
		{"long turns", func(s *Sample, n uint64) { s.Thread, s.CPU = uint32(n/50%2), uint32(n/50%2) }, [2]Sharing{}},
		{"private memory of two processes", func(s *Sample, _ uint64) { s.Space = 1 + s.Thread }, [2]Sharing{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var samples []Sample
			for n := range uint64(total) {
				s := Sample{Time: n, Address: base, Extent: 128, Thread: uint32(n % 2), CPU: uint32(n % 2), Size: 8, Write: true}
				c.edit(&s, n)
				samples = append(samples, s)
			}
			for n, v := range testCache.Judge(samples) {
				if want := c.want[n%2]; v.Sharing != want || (v.Wait == 1) != (want != Uncontended) {
					t.Fatalf("sample %d is %+v, want sharing %d", n, v, want)
				}
			}
		})
	}
}

func TestChanceMeetingsAreNotContention(t *testing.T) {
	samples, _ := draw(threads(8, 0, uniform(64*mib)), 1, 16000)
	for i := range samples {
		samples[i].Write, samples[i].CPU = true, samples[i].Thread
	}
	for _, v := range testCache.Judge(samples) {
		if v.Sharing != Uncontended {
			t.Fatal("random writes to a large array count as contention")
		}
	}
}

func BenchmarkJudge(b *testing.B) {
	samples, _ := draw(threads(4, 0, mix(0.5, uniform(64*kib), uniform(256*mib))), 1, 16000)
	for b.Loop() {
		testCache.Judge(samples)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(samples)), "ns/sample")
}
