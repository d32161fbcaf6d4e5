package sysfs

import (
	"strings"
	"testing"
)

func TestPinningToACPUThatHasGoneSaysSo(t *testing.T) {
	if err := Pin(9000); err == nil || !strings.Contains(err.Error(), "CPU 9000 is offline") {
		t.Errorf("got %v", err)
	}
}
