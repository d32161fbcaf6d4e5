package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

// inScratchFolder runs a script in a folder of its own, with cacheprof on its path.
func inScratchFolder(t *testing.T, script string) (testbed.Result, string) {
	t.Helper()
	shell := exec.Command("sh", "-ec", script)
	shell.Dir = t.TempDir()
	shell.Env = append(os.Environ(), "SUDO_UID=", "PATH="+filepath.Dir(testbed.Cacheprof(t, testbed.Native))+":"+os.Getenv("PATH"))
	return testbed.Capture(t, shell), shell.Dir
}

func TestOutputFollowsNoPlantedLink(t *testing.T) {
	testbed.NeedRoot(t)
	t.Parallel()
	const setup = `mkdir victim; echo kept >victim/file; plant() { ln -s "$PWD/$1" $2; chown -h 4343 $2; }; `
	for name, c := range map[string]struct{ script, refusal string }{
		"file":         {script: `plant victim/file out; cacheprof stat -o out -- true; grep -q task-clock out`},
		"results":      {script: `mkdir out; plant victim/file out/results.json; cacheprof compare -r 1 -o out true; cacheprof report out`},
		"FIFO":         {script: `mkfifo cacheprof.pb.gz; chown 4343 cacheprof.pb.gz; cacheprof record -- true; test -f cacheprof.pb.gz`},
		"folder":       {`plant victim out; cacheprof compare -r 1 -o out true`, "/out is a symbolic link"},
		"folder above": {`plant victim up; cacheprof record -o up/file -- true`, "/up is a symbolic link"},
		"default":      {`plant victim cacheprof-out; cacheprof compare -r 1 true`, "/cacheprof-out is a symbolic link"},
		"scratch":      {`plant victim tmp; TMPDIR=tmp cacheprof compare -r 1 --setup true true`, "/tmp is a symbolic link"},
		"swapped in":   {`plant victim link; cacheprof compare -r 1 -o out --cleanup 'mv out was; mv link out' true`, "/out is a symbolic link"},
		"invoker's":    {`plant victim/file out; SUDO_UID=4343 cacheprof stat -o out -- true`, "could not write without sudo"},
	} {
		result, dir := inScratchFolder(t, setup+c.script)
		if (result.Status == 0) != (c.refusal == "") || !strings.Contains(result.Stderr, c.refusal) {
			t.Errorf("%s: status %d, want %q in:\n%s", name, result.Status, c.refusal, result.Stderr)
		}
		files, _ := os.ReadDir(filepath.Join(dir, "victim"))
		if text, _ := os.ReadFile(filepath.Join(dir, "victim/file")); len(files) != 1 || string(text) != "kept\n" {
			t.Errorf("%s: the victim is now %v, with %q", name, files, text)
		}
	}
}

func TestOutputGoesWhereAShellWouldSendIt(t *testing.T) {
	testbed.NeedRoot(t)
	t.Parallel()
	result, _ := inScratchFolder(t, `set -x
		cacheprof stat -o /dev/null -- true; test -c /dev/null
		cacheprof stat -o /dev/stdout -- true | grep task-clock
		echo first >log; cacheprof stat -o /dev/stdout -- true >>log; grep first log; grep task-clock log
		cacheprof record -o /dev/fd/7 -- true 7>&1 | gzip -t
		mkfifo fifo; cat fifo >read & cacheprof stat -o fifo -- true; wait; grep task-clock read
		mkdir real; ln -s real folder; ln -s folder/file link; cacheprof stat -o link -- true; test -L link; grep task-clock real/file
		cacheprof stat -o fifo -- touch ran 2>&1 | grep 'nothing reads'; test ! -e ran`)
	result.Succeeded(t)
}

func TestOutputUnderSudoIsTheInvokers(t *testing.T) {
	testbed.NeedRoot(t)
	t.Parallel()
	result, dir := inScratchFolder(t, `mkdir old; echo kept >old/file; ln old/file old/new.svg; chown 4242 old
		export SUDO_UID=4242 SUDO_GID=4141
		cacheprof compare -r 1 --profile true
		cacheprof record -o new.pb.gz -- sh -c 'seq 2000000 >/dev/null'
		cacheprof flame new.pb.gz -o old/new.svg
		cacheprof compare -r 1 -o old true
		cacheprof compare -r 1 -o old true
		grep kept old/file`)
	result.Succeeded(t)
	old := map[string][2]uint32{dir: {0, 0}, dir + "/old": {4242, 0}, dir + "/old/file": {0, 0}}
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		want, existed := old[path]
		if !existed {
			want = [2]uint32{4242, 4141}
		}
		if stat := info.Sys().(*syscall.Stat_t); [2]uint32{stat.Uid, stat.Gid} != want {
			t.Errorf("%s belongs to %d:%d, want %v", path, stat.Uid, stat.Gid, want)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestReusedFolderKeepsTheEarlierRun(t *testing.T) {
	testbed.NeedRoot(t)
	t.Parallel()
	result, _ := inScratchFolder(t, `set -x
		cacheprof compare -r 1 --profile -n first -o out true; cp -r out copy
		cacheprof compare -r 1 --profile -n killed --cleanup "kill -KILL \$PPID" -o out true || rm -r out/unfinished-*
		diff -r copy out
		cacheprof compare -r 1 -n second -o out true
		diff -r copy out/earlier-*; grep -q second out/results.json; test "$(ls out | wc -l)" = 3`)
	result.Succeeded(t)
}

func TestRecordKeepsTheProfileThatItReplaces(t *testing.T) {
	testbed.NeedRoot(t)
	t.Parallel()
	result, _ := inScratchFolder(t, `set -x
		cacheprof record -- true; cp cacheprof.pb.gz first
		cacheprof record -- ./missing || cmp first cacheprof.pb.gz
		cacheprof record -- true; cmp first cacheprof.pb.gz.old; cacheprof top cacheprof.pb.gz`)
	result.Succeeded(t)
}

func TestNoOutputReplacesAnInput(t *testing.T) {
	t.Parallel()
	profile := testbed.SaveProfile(t, "p.pb.gz", testbed.Profile("cycles", testbed.Stacks{"main": {1}}))
	result, _ := inScratchFolder(t, `set -x
		mkdir work; cd work
		cacheprof compare -r 1 -o out true
		cp `+profile+` out/p.pb.gz; sed -i 's/"arm":/"profile": "p.pb.gz", &/' out/results.json
		cp out/p.pb.gz p.svg; cp /bin/true prog; echo text >data; echo text | tee next >next.old; ln -s out/results.json link
		cp -r . ../copy
		refused() { cacheprof "$@" 2>&1 | grep 'would replace the input'; }
		refused report out --format csv -o out/results.json
		refused report out/results.json -o link
		refused report out --format html -o out/p.pb.gz
		refused flame p.svg -o ./p.svg
		refused flame out/p.pb.gz --base p.svg -o p.svg
		refused record -o prog -- ./prog
		PATH=$PWD:$PATH refused record -o prog -- prog
		refused record -o prog --count ./prog:main -- true
		refused record -o data -- sh -c 'dd if=data'
		refused record -o data -- cat <data
		refused stat -o prog -- ./prog
		refused record -o next -- cat next.old
		diff -r . ../copy`)
	result.Succeeded(t)
}

func TestRecordAndStatShowNoPassword(t *testing.T) {
	testbed.NeedRoot(t)
	t.Parallel()
	result, _ := inScratchFolder(t, `exec 3>&2 >log 2>&1
		set -- env PGPASSWORD="it's hunter1" sh -c 'case $PGPASSWORD in *1) ;; *) exit 1; esac' \
			postgres://me:hunter2@db --password hunter3 "alter role r password 'hunter4'"
		cacheprof record -- "$@"
		cacheprof stat --json -o results.json -- "$@"
		gzip -dc cacheprof.pb.gz
		cacheprof flame cacheprof.pb.gz -o flame.html
		for format in email html csv benchstat; do cacheprof report . --format $format; done
		grep -aq 'postgres://me:.*@db' log
		if grep -ral hunter . >&3; then exit 1; fi`)
	result.Succeeded(t)
}
