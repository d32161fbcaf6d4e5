package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results/profiles"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// buildWorker builds a program that spends its time in a function of the given name.
func buildWorker(t *testing.T, function string, flags ...string) string {
	return testbed.CC(t, testbed.Native, "testdata/names/worker.c", append(flags, "-g", "-DWORK="+function)...)
}

// recordShell records a shell script, which runs in a new folder.
func recordShell(t *testing.T, script string, args ...string) foldedStacks {
	t.Helper()
	return recordFolded(t, append([]string{"--", "sh", "-ec", `cd "$0"; ` + script, t.TempDir()}, args...)...)
}

// expectWorker checks that the time in a worker's function has its whole stack and names.
func (stacks foldedStacks) expectWorker(t *testing.T, function string) {
	t.Helper()
	stacks.expect(t, 1, function+`;inlined;`, fromEntry+function+`;inlined;`)
}

func TestNamesHaveSourceLines(t *testing.T) {
	p, err := profiles.Read(recordTo(t, "-e", "cpu-clock", "--", buildWorker(t, "work", "-Wl,--build-id=0xfeedface"), "200"))
	if err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(p.Location, func(l *profile.Location) bool { return l.Line[0].Function.Name == "inlined" })
	if i < 0 {
		t.Fatalf("no inlined call in:\n%s", p)
	}
	location := p.Location[i]
	inner, outer := location.Line[0], location.Line[1]
	if filepath.Base(inner.Function.Filename) != "worker.c" || inner.Line < 10 || inner.Line > 11 || inner.Function.StartLine != 8 {
		t.Errorf("the inlined call is at line %d of %+v", inner.Line, inner.Function)
	}
	if outer.Function.Name != "work" || outer.Line != 16 || location.Mapping.BuildID != "feedface" {
		t.Errorf("it is called from line %d of %+v in %+v", outer.Line, outer.Function, location.Mapping)
	}
}

func TestNamesOfShortProcesses(t *testing.T) {
	stacks := recordShell(t, `for i in $(seq 50); do "$1" 10; done`, buildWorker(t, "brief"))
	stacks.expectWorker(t, "brief")
	stacks.expect(t, 0.5, ``, `;brief;`)
	stacks.expect(t, nearlyAll, `(^|;)[^:;]+;$`, notTruncated) // in user space
}

func TestNamesOfChangedBinaries(t *testing.T) {
	for name, script := range map[string]string{
		"deleted while it runs": `cp "$1" program; ./program 200 "rm program"; "$2" 200`,
		"replaced":              `cp "$1" program; ./program 200; rm program; cp "$2" program; ./program 200; rm program`,
		"rewritten in place":    `cp "$1" program; ./program 300; cp "$2" program; ./program 300; : > program`,
	} {
		t.Run(name, func(t *testing.T) {
			stacks := recordShell(t, script, buildWorker(t, "first"), buildWorker(t, "second", "-O1"))
			for _, function := range []string{"first", "second"} {
				stacks.expectWorker(t, function)
				stacks.expect(t, 0.3, ``, `;`+function+`;`)
			}
		})
	}
}

func TestNamesInOtherNamespaces(t *testing.T) {
	testbed.Need(t, "unshare", "mount", "objcopy")
	// The program and its debug file exist only on a mount that dies with the
	// namespace, and our own has another program at the same path.
	stacks := recordShell(t, `
		mkdir private
		cp "$2" private/program
		unshare --mount --pid --fork sh -ec '
			mount -t tmpfs none private
			cd private
			objcopy --only-keep-debug "$0" program.debug
			objcopy --strip-all --add-gnu-debuglink=program.debug "$0" program
			./program 300' "$1"`, buildWorker(t, "inside"), buildWorker(t, "outside"))
	stacks.expectWorker(t, "inside")
}

func TestNamesOfStrippedPrograms(t *testing.T) {
	stacks := recordFolded(t, "--", buildWorker(t, "work", "-s"), "200")
	busiest := ""
	for stack, value := range stacks {
		if value > stacks[busiest] {
			busiest = stack
		}
	}
	stacks.expect(t, 0.8, ``, `^worker\+0x\w+;__libc_start_main;[^;]+;worker\+0x\w+;worker\+0x\w+;`)
	stacks.expect(t, 1, `^([^;]+;){4}worker\+`, "^"+regexp.QuoteMeta(busiest))

	program := filepath.Join(t.TempDir(), "mixed")
	testbed.Capture(t, exec.Command("strip", "-o", program, testbed.GoBuild(t, testbed.Native, mixedPackage))).Succeeded(t)
	stacks = recordFolded(t, "--", program)
	stacks.expect(t, nearlyAll, `main.inlinedLoop;`, `^runtime.goexit;runtime.main;main.main;main.repeat;main.inGo;main.inlinedLoop;`)
	stacks.expect(t, nearlyAll, `(mixed\+0x\w+;){3}$`, `^runtime.goexit;.*;main.inC;`)
}

func TestMalformedFileCostsOnlyItsNames(t *testing.T) {
	// Point the table of sections past the end of the file. The loader never reads it.
	stacks := recordShell(t, `
		cp "$1" broken
		printf '\377\377\377' | dd of=broken bs=1 seek=42 conv=notrunc status=none
		./broken 200
		"$1" 200`, buildWorker(t, "work"))
	stacks.expectWorker(t, "work")
	stacks.expect(t, nearlyAll, `broken.*;$`, `^broken\+0x\w+;__libc_start_main;`)
}

// Each copy of the program names something else as its debug file. To open the FIFO would be to wait for ever.
func TestNamesSurviveUnreadableDebugFiles(t *testing.T) {
	stacks := recordShell(t, `
		mkfifo fifo
		for kind in pipe link device sparse; do
			touch $kind.debug
			objcopy --strip-debug --add-gnu-debuglink=$kind.debug "$1" $kind
			rm $kind.debug
		done
		mkfifo pipe.debug
		ln -s fifo link.debug
		ln -s /dev/zero device.debug
		cp "$1" sparse.debug
		truncate -s 1T sparse.debug
		printf 'fifo\0ID' >altlink
		objcopy --add-section .gnu_debugaltlink=altlink "$1" shared
		for kind in pipe link device sparse shared; do ./$kind 40; done`, buildWorker(t, "work", "-Wl,--build-id=none"))
	stacks.expect(t, 1, `work;`, fromEntry+`work;`)
}
