package profiles

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"golang.org/x/text/encoding/unicode"
)

// describe lists a profile's events, its samples with the callers first, and its warnings.
func describe(p *profile.Profile) string {
	var parts []string
	for _, event := range p.SampleType {
		parts = append(parts, event.Type+"/"+event.Unit)
	}
	for _, sample := range p.Sample {
		names := functionNames(sample)
		slices.Reverse(names)
		text := fmt.Sprint(strings.Join(names, ";"), " ", sample.Value)
		for _, label := range slices.Sorted(slices.Values(labelNames(sample))) {
			text += " " + label + "=" + labelValue(sample, label)
		}
		parts = append(parts, text)
	}
	for _, comment := range p.Comments {
		if strings.HasPrefix(comment, "warning") {
			parts = append(parts, comment)
		}
	}
	return strings.Join(parts, " | ")
}

func readText(text string) string {
	p, err := parse(strings.NewReader(text))
	if err == nil {
		err = p.CheckValid()
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return describe(p)
}

var foldedTexts = map[string]string{
	"main;scan 2\nmain 1\nmain;scan 3\n":   "samples/count | main;scan [5] | main [1]",
	"f(int, char*);operator new 7\n 2":     "samples/count | f(int, char*);operator new [7] |  [2]",
	"worker 12 state: idle;poll 3":         "samples/count | worker 12 state: idle;poll [3]",
	"thread 1 5\nthread 1;f\t-2":           "samples/count | thread 1 [5] | thread 1;f [-2]",
	"a 2\nb 0.25\nc 1.0":                   "samples/x 0.01 | a [200] | b [25] | c [100]",
	"# of 2\nStacks\na;b 1\n\nThe end\n":   "samples/count | a;b [1] | warning: lines without a sample were left out: 2, from line 2 on",
	"a;b 1\na;c 1,200":                     `error: line 2: "a;c 1,200" does not end in a space and a plain number`,
	"a;b 1,200\na;c 1":                     `error: line 1: "a;b 1,200" does not end`,
	"a;b 1\na;c":                           `error: line 2: "a;c" does not end`,
	"a;b 1\ra;c 2\r":                       "error: line 1 has a carriage return",
	"a;b 1 2\na;c 3 4":                     "error: every line has two counts",
	"a 9223372036854775808":                "error: line 1: with 9223372036854775808, the counts take over 63 bits",
	"a 9223372036854775807\nb 0.5":         "error: line 2: with 0.5, the counts take over 63 bits",
	"a 9223372036854775807\na 1":           "error: line 2: the counts of this stack add up",
	"Dear all,\nsee the attached graph.\n": "error: it is not in a pprof format, and has no folded stack",
}

const perfChains = `# cmdline : perf record -g
my db 2 41/42 [003]  17.250000:     250000   cpu-clock:u: 
	            1156 hash+0x2d (inlined)
	            1156 Join::probe(int (*)(int))+0x2d (/opt/my db (deleted))
	    7f0000002724 [unknown] (/lib/libc.so.6)
	               0 [unknown] ([unknown])

dd    43/43 [000]  17.260000:          7 page-faults: 
	ffffffff8187cfb8 add+0x228 ([kernel.kallsyms])
  read_write.c:12

dd    43/43 [000]  17.270000:          2 page-faults: 
	ffffffff8187cfbb add+0x22b ([kernel.kallsyms])
`

var perfTexts = map[string]string{
	perfChains: "cpu-clock:u/nanoseconds | page-faults/count | " +
		"[unknown];[libc.so.6];Join::probe(int (*)(int));hash [250000 0] comm=my db 2 pid=41 tid=42 | add [0 9] comm=dd pid=43 tid=43",
	"   dd 7  1.5:  10 cycles:  55f955604160 add (/bin/dd)\n   dd 7  1.6:  20 cycles:  7ffc0000 55f955604160 f+0x3 (/bin/dd)": "cycles/count | " +
		"add [10] comm=dd tid=7 | f [20] comm=dd tid=7",
	"ab 7 cycles:\n\t10 f (/a)\n\nab 7 instructions:\n10 f (/a)\n": "cycles-samples/count | instructions-samples/count | " +
		"f [1 0] comm=ab tid=7 | f [0 1] comm=ab tid=7",
	"ab 7 [1] 1.5: sched:sched_wakeup: comm=x target_cpu 3\n\t10 f (/a)": "sched:sched_wakeup-samples/count | f [1] comm=ab tid=7",
	"ab 7 1.5: PERF_RECORD_COMM: ab:7/7\nab 7 1.6:\n\t10 f\n":            "samples/count | f [1] comm=ab tid=7",
	"ab 7 1.5: PERF_RECORD_COMM: ab:7/7\n":                               "error: 'perf script' printed no sample",
	"pool 1 7 cycles:\n\t10 f (/a)":                                      "error: line 1: without the time",
	"ab 7 cycles:\n\t10 f (/a)\nLost a chunk\n\t20 g (/a)":               "error: line 4: this frame follows no sample's first line",
}

func TestReadsText(t *testing.T) {
	for _, texts := range []map[string]string{foldedTexts, perfTexts} {
		for text, want := range texts {
			got := readText(text)
			if got != want && (!strings.HasPrefix(want, "error") || !strings.HasPrefix(got, want)) {
				t.Errorf("%q:\n got %s\nwant %s", text, got, want)
			}
		}
	}
}

func TestReadsTextAsItIsSaved(t *testing.T) {
	for _, clean := range []string{"main;größe 2\nmain 1\n", perfChains} {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		for name, text := range map[string]string{
			"CRLF":        strings.ReplaceAll(clean, "\n", "\r\n"),
			"BOM":         "\uFEFF" + clean,
			"UTF-16":      utf16,
			"gzip":        string(zip(t, []byte(clean))),
			"blank lines": "\n \n" + clean + "\n\n",
			"spaces":      strings.NewReplacer("\t", "        ", "\n", "  \n").Replace(clean),
		} {
			if got, want := readText(text), readText(clean); got != want {
				t.Errorf("%s:\n got %s\nwant %s", name, got, want)
			}
		}
	}
}

func TestBothTextsGiveTheSameSums(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"main", "add", "a b", "f(int)", "std::sort<T>", "1f", "(anonymous namespace)::g"}
	var folded, script strings.Builder
	for range 500 {
		period := 1 + random.IntN(1000)
		fmt.Fprintf(&script, "\ndb 1 2.5: %d cycles:\n", period)
		var stack []string
		for range 1 + random.IntN(3) {
			stack = slices.Insert(stack, 0, names[random.IntN(len(names))])
			fmt.Fprintf(&script, "\t%16x %s+0x1 (/bin/db)\n", random.IntN(1<<20), stack[0])
		}
		fmt.Fprintln(&folded, strings.Join(stack, ";"), period)
	}
	got := strings.NewReplacer(" comm=db tid=1", "", "cycles/", "samples/").Replace(readText(script.String()))
	if want := readText(folded.String()); got != want || strings.HasPrefix(got, "error") {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestRefusesLargeText(t *testing.T) {
	var events strings.Builder
	for i := range maxEvents + 1 {
		fmt.Fprintf(&events, "db 1 2.5: 1 e%d:\n", i)
	}
	for want, text := range map[string]string{
		"over 100000 frames in one stack":    strings.Repeat("f;", maxDepth) + "f 1",
		"line 100002: it is too large":       "db 1 cycles:\n" + strings.Repeat("\t10 f (/a)\n", maxDepth+1),
		"over 16 MiB in one line":            strings.Repeat("f", maxLineBytes+1),
		"over 64 events":                     events.String(),
		"it is not in a pprof format, and h": strings.Repeat("prose\n", maxPreamble+1) + "a;b 1",
	} {
		if got := readText(text); !strings.Contains(got, want) {
			t.Errorf("got %.200s, want %q", got, want)
		}
	}
}

func TestPerfDataIsToldHowToConvert(t *testing.T) {
	_, err := ReadFrom(strings.NewReader("PERFILE2h\x00"), "my run.data")
	if err == nil || !strings.Contains(err.Error(), "perf script -i 'my run.data' > perf.txt") {
		t.Errorf("got %v", err)
	}
}

func fuzzText(f *testing.F, seeds map[string]string) {
	for text := range seeds {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := parseText(bytes.NewReader(data))
		if err != nil {
			return
		}
		if err := p.CheckValid(); err != nil {
			t.Fatal(err)
		}
		if err := Top(io.Discard, p, TopOptions{JSON: true}); err != nil {
			t.Error(err)
		}
	})
}

func FuzzFoldedStacks(f *testing.F) { fuzzText(f, foldedTexts) }

func FuzzPerfScript(f *testing.F) { fuzzText(f, perfTexts) }
