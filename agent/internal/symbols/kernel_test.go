package symbols

import (
	"maps"
	"strings"
	"testing"
)

const kallsyms = `0000000000000000 A fixed_percpu_data
ffffffff81000000 T _stext
ffffffff81000000 T startup_64
ffffffff81000100 t clear_page.cold
ffffffff81000180 d some_data
ffffffffc0002000 t ext4_write	[ext4]
ffffffffc0001000 t xfs_read	[xfs]
`

func TestReadKallsyms(t *testing.T) {
	want := map[uint64]string{
		0xffffffff81000000: "startup_64",
		0xffffffff81000010: "startup_64",
		0xffffffff81000190: "clear_page",
		0xffffffffc0001004: "xfs_read",
		0xffffffffc0002004: "ext4_write",
	}
	addrs := []uint64{0xffffffff80000000, 0xffffffffb0000000} // which are in nothing
	for addr := range want {
		addrs = append(addrs, addr, addr)
	}
	got, err := readKallsyms(strings.NewReader(kallsyms), addrs)
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestHiddenKallsyms(t *testing.T) {
	_, err := readKallsyms(strings.NewReader("0000000000000000 T _stext\n"), []uint64{1})
	if err == nil || !strings.Contains(err.Error(), "kptr_restrict") {
		t.Errorf("got error %v", err)
	}
}

func FuzzKallsyms(f *testing.F) {
	f.Add(kallsyms, uint64(0xffffffff81000010))
	f.Fuzz(func(t *testing.T, text string, addr uint64) {
		names, _ := readKallsyms(strings.NewReader(text), []uint64{addr})
		if delete(names, addr); len(names) > 0 {
			t.Errorf("named addresses that nobody asked for: %v", names)
		}
	})
}
