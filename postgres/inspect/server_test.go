package inspect

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cacheprof/cacheprof/agent/labeler"
	"github.com/cacheprof/cacheprof/test/testbed"
)

var morePrefixes = flag.String("prefixes", "", "test the servers installed in these `folders` too, parted by commas")

func TestRealServers(t *testing.T) {
	prefixes := []func(testing.TB) string{testbed.DebianPostgres, testbed.CondaPostgres}
	for prefix := range strings.FieldsFuncSeq(*morePrefixes, func(r rune) bool { return r == ',' }) {
		prefixes = append(prefixes, func(testing.TB) string { return prefix })
	}
	for _, prefix := range prefixes {
		t.Run("", func(t *testing.T) {
			pg := testbed.Postgres(t, prefix(t), "shared_preload_libraries=pg_stat_statements", "autovacuum=on")
			p, err := readProgram(pg.PID, memoryOf(t, pg.PID))
			if err != nil {
				t.Fatal(err)
			}
			s := Find(pg.PID).(*server)
			if warnings := s.Flush(); len(warnings) > 0 {
				t.Errorf("warnings: %q", warnings)
			}
			t.Run(p.version+"/names", func(t *testing.T) { testNames(t, pg, s) })
			t.Run(p.version+"/pg_stat_activity", func(t *testing.T) { testActivity(t, pg, s) })
			t.Run(p.version+"/pg_shmem_allocations", func(t *testing.T) { testAllocations(t, pg, p, s) })
			t.Run(p.version+"/patched", func(t *testing.T) { testPatched(t, p) })
		})
	}
}

func memoryOf(t *testing.T, pid int) memory {
	t.Helper()
	mem, err := os.Open(procFile(pid, "mem"))
	if os.IsPermission(err) {
		testbed.NeedRoot(t)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { mem.Close() })
	return memory{mem}
}

// testNames compares the name of every number with what the server's own functions return.
func testNames(t *testing.T, pg *testbed.Server, s *server) {
	postgres := exec.Command(filepath.Join(pg.Prefix, "bin", "postgres"))
	postgres.Env = []string{"LD_PRELOAD=" + testbed.CC(t, testbed.Native, "testdata/names.c", "-shared", "-fPIC")}
	lists := parseLists(testbed.Capture(t, postgres).Succeeded(t).Stdout)

	if diff := cmp.Diff(lists[LabelBackendType][1:], s.types[1:]); diff != "" {
		t.Errorf("backend types (-server +ours):\n%s", diff)
	}
	delete(lists, LabelBackendType)
	lists["LWLock"] = append(lists["LWLock"], "pg_stat_statements")
	lists["BufferPin"], lists["Extension"] = []string{"BufferPin"}, []string{"Extension"}
	want := waitEvents{}
	for waitType, names := range lists {
		want.add(waitType, 0, names...)
	}
	if diff := cmp.Diff(want, s.waitEvents); diff != "" || len(want) < 200 {
		t.Errorf("%d wait events (-server +ours):\n%s", len(want), diff)
	}
}

// testActivity leaves backends waiting in several ways, and compares every process with the view.
func testActivity(t *testing.T, pg *testbed.Server, s *server) {
	pg.SQL(t, `create table t as select 1 as id, 'a' as v;
		create function nap() returns bool parallel safe language plpgsql
			as 'begin perform pg_sleep(600); return true; end'`)
	connect := func(setup string) *pgconn.PgConn {
		conn, err := pgconn.Connect(t.Context(), "user=postgres port=5432 dbname=postgres host="+pg.Socket)
		if err == nil {
			err = conn.Exec(t.Context(), setup).Close()
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Conn().Close() })
		return conn
	}
	connect("begin; update t set v = 'held'")
	simple, extended := connect(""), connect("")
	parallel := connect(`select set_config(name, 'on', false) from pg_settings
		where name in ('force_parallel_mode', 'debug_parallel_query')`)
	ctx := context.WithoutCancel(t.Context())
	go simple.Exec(ctx, "update t set v = 'secret' where id = 1")
	go extended.ExecParams(ctx, "select pg_sleep($1), 'secret'", [][]byte{[]byte("600")}, nil, nil, nil)
	go parallel.Exec(ctx, "select nap(), 2")

	planted := []string{
		"client backend|Client:ClientRead|",
		"client backend|Lock:transactionid|update t set v = ? where id = ?",
		"client backend|Timeout:PgSleep|select pg_sleep($1), ?",
		"client backend|IPC:ExecuteGather|select nap(), ?",
		"parallel worker|Timeout:PgSleep|select nap(), ?",
		"checkpointer|Activity:CheckpointerMain|",
		"logical replication launcher|Activity:LogicalLauncherMain|",
	}
	// The background processes wake now and then, so one look at them may differ from the next.
	var view, ours []string
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		view, ours = nil, nil
		for row := range strings.SplitSeq(pg.SQL(t, `select pid, backend_type, wait_event_type || ':' || wait_event,
				case state when 'active' then query end
			from pg_stat_activity where pid <> pg_backend_pid()`), "\n") {
			fields := strings.Split(row, "|")
			pid, _ := strconv.Atoi(fields[0])
			labels := labelsNow(s, pid)
			view = append(view, fields[1]+"|"+fields[2]+"|"+normalize(fields[3]))
			ours = append(ours, labels[1].Value+"|"+labels[2].Value+"|"+labels[0].Value)
		}
		isMissing := func(row string) bool { return !slices.Contains(ours, row) }
		if slices.Equal(view, ours) && !slices.ContainsFunc(planted, isMissing) {
			return
		}
	}
	t.Errorf("the view has\n%s\n\nand we have\n%s", strings.Join(view, "\n"), strings.Join(ours, "\n"))
}

func labelsNow(s *server, pid int) labeler.Labels {
	mem, err := os.Open(procFile(pid, "mem"))
	if err != nil {
		return labeler.Labels{} // it has ended
	}
	defer mem.Close()
	return labelsIn(s, mem)
}

func labelsIn(s *server, mem io.ReaderAt) labeler.Labels {
	var values [][]byte
	for _, v := range s.Variables() {
		values = append(values, v.Read(mem))
	}
	return s.Labels(values, time.Millisecond)
}

func testAllocations(t *testing.T, pg *testbed.Server, p *program, s *server) {
	segment := s.allocations[0].start
	rows := strings.Split(pg.SQL(t, `select off, allocated_size, name from pg_shmem_allocations
		where name <> '<anonymous>' and size > 0`), "\n")
	names := []string{"<anonymous>", "MainLWLockArray"}
	for _, row := range rows {
		fields := strings.Split(row, "|")
		offset, _ := strconv.ParseUint(fields[0], 10, 64)
		size, _ := strconv.ParseUint(fields[1], 10, 64)
		for _, address := range []uint64{segment + offset, segment + offset + size - 1} {
			if name, start, _ := s.Data(address); name != fields[2] || start != segment+offset {
				t.Errorf("offset %d is in %q from %d, want %s", address-segment, name, start-segment, row)
			}
		}
		names = append(names, fields[2])
	}
	for _, a := range s.allocations {
		if !slices.Contains(names, a.name) {
			t.Errorf("the view has no %q", a.name)
		}
	}

	// The mapping table has an element of 40 bytes for each of the 16384 buffers.
	i := slices.IndexFunc(s.allocations, func(a allocation) bool { return a.name == "Shared Buffer Lookup Table" })
	if size := s.allocations[i].end - s.allocations[i].start; size < 40*16384 || size > 2*40*16384 {
		t.Errorf("the mapping table has %d bytes", size)
	}
	for address, want := range map[uint64][]string{
		p.pointer("MainLWLockArray"):             {"MainLWLockArray"},
		p.memory.uint64(p.pointer("ProcGlobal")): {"Proc Header", "PGPROC structures"},
		p.address("debug_query_string"):          {""},
	} {
		if name, _, _ := s.Data(address); !slices.Contains(want, name) {
			t.Errorf("%#x is in %q, want one of %q", address, name, want)
		}
	}
}

// testPatched changes our copy of the executable as a patch or another version would.
func testPatched(t *testing.T, released *program) {
	const dataFileRead = "IO:DataFileRead"
	var number uint32
	for n, label := range newServer(released).waitEvents {
		if label == dataFileRead {
			number = n
		}
	}
	check := func(name string, patch func(*program), wantEvent, wantWarning string) *server {
		t.Helper()
		p := *released
		patch(&p)
		s := newServer(&p)
		if warnings := strings.Join(s.Flush(), "\n"); !strings.Contains(warnings, wantWarning) {
			t.Errorf("%s: the warnings are %q", name, warnings)
		}
		if got := s.waitEvents.label(number); got != wantEvent {
			t.Errorf("%s: the wait event is %q, want %q", name, got, wantEvent)
		}
		return s
	}
	// replace keeps the addresses of the other literals.
	replace := func(old, replacement string) func(*program) {
		return func(p *program) { p.setConstants(strings.Replace(p.constants, old, replacement, 1)) }
	}

	s := check("version 27", replace(fmt.Sprint("(PostgreSQL) ", released.major), "(PostgreSQL) 27"), "IO", "13 to 18")
	if labels := labelsIn(s, released.memory); labels[1].Value != "" || labels[2].Value != "" {
		t.Errorf("version 27 has the labels %v", labels)
	}

	if released.major >= firstVersionWithArrays {
		check("an event before it", func(p *program) {
			at := len(p.pointees) - len(p.pointeesFrom("IO", "DataFileRead"))
			p.pointees = slices.Insert(slices.Clone(p.pointees), at, "IO", "DataFilePatch", "Waiting.")
		}, "IO:DataFilePatch", "")
		return
	}
	insertBefore := func(next, name string) func(*program) {
		return replace("\x00"+next+"\x00", "\x00"+name+"\x00"+next+"\x00")
	}
	check("an event more", insertBefore("DataFileFlush", "DataFilePatch"), "IO", "only their type")
	check("an event less", replace("\x00DataFileFlush\x00", "\x00"), "IO", "only their type")
	s = check("a backend type more", insertBefore("client backend", "patch worker"), dataFileRead, "no backend_type")
	if s.types != nil {
		t.Errorf("the backend types are %q", s.types)
	}
}

func TestOtherProgramsHaveNoLabeler(t *testing.T) {
	testbed.Need(t, "sleep")
	path, _ := exec.LookPath("sleep")
	content, err := os.ReadFile(path)
	impostor := filepath.Join(t.TempDir(), "postgres")
	if err == nil {
		err = os.WriteFile(impostor, content, 0o755)
	}
	sleep := exec.CommandContext(t.Context(), impostor, "600")
	if err == nil {
		err = sleep.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sleep.Wait() })
	for _, pid := range []int{os.Getpid(), sleep.Process.Pid, -1} {
		if Find(pid) != nil {
			t.Errorf("process %d has a labeler", pid)
		}
	}
}

// A small image of a server's memory has its globals at the start, and then its shared memory.
const (
	imageSegment = 4096
	imageIndex   = imageSegment + 128
	imageBuckets = imageIndex + hashHeaderSize + 16
	imageElement = imageBuckets + 16
	imageBlocks  = imageElement + 128
)

var imageGlobals = []string{
	"", "MainLWLockArray", "BufferBlocks", "debug_query_string", "my_wait_event_info", "MyBackendType",
	"MyBgworkerEntry", "NamedLWLockTrancheArray", "NamedLWLockTrancheRequests", "LockTagTypeNames",
	"IndividualLWLockNames",
}

func smallImage(changes map[int]uint64) []byte {
	image := make([]byte, imageBlocks+64)
	copy(image[imageElement+elementHeaderSize:], "Buffer Blocks")
	for _, words := range []map[int]uint64{{
		8: imageSegment + 64, 16: imageBlocks,
		imageSegment: segmentMagic, imageSegment + segmentSizeOffset: 4096, imageSegment + segmentIndexOffset: imageIndex,
		imageIndex + hashCountOffset: 1, imageIndex + hashKeySizeOffset: keySize,
		imageIndex + hashEntrySizeOffset: entrySize, imageIndex + hashHeaderSize: imageBuckets,
		imageBuckets: imageElement, imageElement + 64: imageBlocks, imageElement + 80: 64,
	}, changes} {
		for address, value := range words {
			binary.NativeEndian.PutUint64(image[address:], value)
		}
	}
	return image
}

func programIn(image []byte, major int) *program {
	p := &program{memory: memory{bytes.NewReader(image)}, symbols: map[string]elf.Symbol{}, segment: imageSegment}
	for i, name := range imageGlobals {
		p.symbols[name] = elf.Symbol{Value: uint64(8 * i), Size: 16}
	}
	p.setConstants(string(image))
	p.addPointees(image)
	p.major = major
	return p
}

func TestADamagedIndexGivesNoNames(t *testing.T) {
	if all, err := readAllocations(programIn(smallImage(nil), 18)); err != nil || len(all) != 5 {
		t.Fatalf("the sound index gave %v, %v", all, err)
	}
	for name, changes := range map[string]map[int]uint64{
		"no magic":         {imageSegment: 0},
		"longer keys":      {imageIndex + hashKeySizeOffset: 64},
		"a loop":           {imageElement: imageElement},
		"an entry missing": {imageIndex + hashCountOffset: 2},
		"endless buckets":  {imageIndex + hashMaxBucketOffset: 1<<32 - 1},
		"past the end":     {imageElement + 80: 1 << 20},
		"around the end":   {imageElement + 80: 1<<64 - 1},
		"an overlap":       {imageElement + 64: imageSegment + 64, imageElement + 80: 2048},
		"an escape":        {imageElement + elementHeaderSize: 0x1b},
		"other buffers":    {16: imageIndex},
	} {
		if all, err := readAllocations(programIn(smallImage(changes), 18)); err == nil {
			t.Errorf("%s: got %v", name, all)
		}
	}
}

func FuzzMemory(f *testing.F) {
	for major := oldestVersion; major <= newestVersion; major++ {
		f.Add(smallImage(nil), major)
	}
	f.Fuzz(func(t *testing.T, image []byte, major int) {
		p := programIn(image, major)
		s := newServer(p)
		for i, a := range s.allocations {
			if !isName(a.name) || a.start >= a.end || i > 0 && a.start != s.allocations[i-1].end {
				t.Errorf("allocation %d of %v", i, s.allocations)
			}
		}
		for _, label := range labelsIn(s, p.memory) {
			if len(label.Value) > 2*maxLabel || strings.ContainsAny(label.Value, "\n\x1b") {
				t.Errorf("label %q", label)
			}
		}
	})
}
