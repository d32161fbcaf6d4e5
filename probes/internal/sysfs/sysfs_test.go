package sysfs

import (
	"slices"
	"testing"
)

func TestLists(t *testing.T) {
	if got, err := ParseList("0-2, 8,70-71"); err != nil || !slices.Equal(got, []int{0, 1, 2, 8, 70, 71}) || FormatList(got) != "0-2,8,70-71" {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{"", "a", "-1", "3-1", "1,,2", "1--2", "0-99999999999", "0-60000,0-60000"} {
		if _, err := ParseList(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzListRoundTrip(f *testing.F) {
	f.Add("0-3,8,7,7")
	f.Fuzz(func(t *testing.T, text string) {
		list, err := ParseList(text)
		if again, _ := ParseList(FormatList(list)); err == nil && !slices.Equal(list, again) {
			t.Errorf("%v came back as %v", list, again)
		}
	})
}
