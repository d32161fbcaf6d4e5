package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is the tag or the commit that Go stamped into the binary, or else "(devel)".
func release() string {
	info, _ := debug.ReadBuildInfo()
	return info.Main.Version
}

func version() string {
	return fmt.Sprintf("%s %s/%s %s", release(), runtime.GOOS, runtime.GOARCH, runtime.Version())
}

// commitTime is empty unless the binary was built in a git clone.
func commitTime() string {
	info, _ := debug.ReadBuildInfo()
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			return setting.Value
		}
	}
	return ""
}
