package testbed

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// serialModules drive the port that a guest replies on, in the order of loading.
// Some kernels have some of them built in.
var serialModules = []string{
	"virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci", "virtio_console",
}

// debianKernel returns a cached folder with the kernel image, its serial
// modules and busybox. Deleting the folder gets newer ones.
func debianKernel(t testing.TB, arch Arch) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	must(t, err)
	dir := filepath.Join(cache, "cacheprof-test", "kernel-"+string(arch))
	defer lock(t, dir)()
	if _, err := os.Stat(dir); err == nil {
		return dir
	}

	partial := dir + ".partial"
	must(t, os.MkdirAll(partial, 0o755))
	must(t, filepath.WalkDir(unpackKernelPackages(t, platforms[arch]), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		module, _, _ := strings.Cut(entry.Name(), ".ko")
		var name string
		switch order := slices.Index(serialModules, module); {
		case order >= 0:
			name = fmt.Sprintf("%d-%s.ko", order, module)
		case strings.HasPrefix(entry.Name(), "vmlinu"):
			name = "image"
		case strings.HasSuffix(path, "/bin/busybox"):
			name = "busybox"
		default:
			return nil
		}
		return exec.Command("cp", path, filepath.Join(partial, name)).Run()
	}))
	if arch == AMD64 {
		decompressKernel(t, filepath.Join(partial, "image"))
	}
	must(t, os.Rename(partial, dir))
	return dir
}

// unpackKernelPackages uses package lists of its own, so the host gains no foreign architecture.
func unpackKernelPackages(t testing.TB, p platform) string {
	t.Helper()
	dir := t.TempDir()
	apt := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, append(args, "-qq",
			"-oAPT::Architecture="+p.debian, "-oAPT::Architectures="+p.debian, "-oAPT::Sandbox::User=root",
			"-oDir::State::Lists="+dir, "-oDir::Cache="+dir, "-oDir::State::status=/dev/null")...)
		cmd.Dir = dir
		return cmd
	}
	// This fails for any source that lacks the architecture. If Debian's own failed, so does the next step.
	update := Capture(t, apt("apt-get", "update"))
	depends := Capture(t, apt("apt-cache", "show", "linux-image-"+p.kernelFlavor)).Stdout
	image := regexp.MustCompile(`Depends: (linux-image-\S+)`).FindStringSubmatch(depends)
	if image == nil {
		t.Fatalf("apt knows no %s kernel:\n%s", p.debian, update.Stderr)
	}
	output(t, apt("apt-get", "download", image[1], "busybox-static"))

	tree := filepath.Join(dir, "tree")
	packages, _ := filepath.Glob(filepath.Join(dir, "*.deb"))
	for _, pkg := range packages {
		output(t, exec.Command("dpkg-deb", "--extract", pkg, tree))
	}
	return tree
}

// decompressKernel spares the guest the longest part of an emulated boot.
func decompressKernel(t testing.TB, image string) {
	t.Helper()
	content, err := os.ReadFile(image)
	must(t, err)
	if start := bytes.Index(content, []byte("\xfd7zXZ\x00")); start >= 0 {
		xz := exec.Command("xz", "--decompress", "--single-stream")
		xz.Stdin = bytes.NewReader(content[start:])
		must(t, os.WriteFile(image, []byte(Capture(t, xz).Succeeded(t).Stdout), 0o644))
	}
}
