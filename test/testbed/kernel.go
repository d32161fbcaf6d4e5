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

// cached returns dir. If that does not exist, fill makes its content, which appears whole or not at all.
func cached(t testing.TB, dir string, fill func(dir string)) string {
	t.Helper()
	defer lock(t, dir)()
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	partial := dir + ".partial"
	must(t, os.RemoveAll(partial))
	must(t, os.Mkdir(partial, 0o755))
	fill(partial)
	must(t, os.Rename(partial, dir))
	return dir
}

// debianKernel returns a cached folder with the kernel image, its serial
// modules and busybox. Deleting the folder gets newer ones.
func debianKernel(t testing.TB, arch Arch) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	must(t, err)
	return cached(t, filepath.Join(cache, "cacheprof-test", "kernel-"+string(arch)), func(dir string) {
		archive, tree := openArchive(t, arch), t.TempDir()
		image := archive.dependency(t, "linux-image-"+platforms[arch].kernelFlavor, "linux-image-")
		archive.unpack(t, tree, image, "busybox-static")
		must(t, filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
			name := cachedName(path)
			if err != nil || name == "" || !entry.Type().IsRegular() {
				return err
			}
			return exec.Command("cp", path, filepath.Join(dir, name)).Run()
		}))
		if arch == AMD64 {
			decompressKernel(t, filepath.Join(dir, "image"))
		}
	})
}

// cachedName returns the name under which a file of Debian's packages is kept, or "" if it is not needed.
func cachedName(path string) string {
	module, _, _ := strings.Cut(filepath.Base(path), ".ko")
	switch order := slices.Index(serialModules, module); {
	case order >= 0:
		return fmt.Sprintf("%d-%s.ko", order, module)
	case strings.Contains(path, "/boot/vmlinu"):
		return "image"
	case strings.HasSuffix(path, "/bin/busybox"):
		return "busybox"
	}
	return ""
}

// decompressKernel spares the guest the longest part of an emulated boot.
func decompressKernel(t testing.TB, image string) {
	t.Helper()
	Need(t, "xz")
	content, err := os.ReadFile(image)
	must(t, err)
	if start := bytes.Index(content, []byte("\xfd7zXZ\x00")); start >= 0 {
		xz := exec.Command("xz", "--decompress", "--single-stream")
		xz.Stdin = bytes.NewReader(content[start:])
		must(t, os.WriteFile(image, []byte(Capture(t, xz).Succeeded(t).Stdout), 0o644))
	}
}

// kbuild prepares make to run on the headers of a cached amd64 kernel, which it fetches once.
func kbuild(t testing.TB, kernel string, args ...string) *exec.Cmd {
	t.Helper()
	image, err := os.ReadFile(filepath.Join(kernel, "image"))
	must(t, err)
	release := regexp.MustCompile(`Linux version (\d\S+)-amd64 `).FindSubmatch(image)
	if release == nil {
		t.Fatalf("the kernel in %s does not state its release", kernel)
	}
	own, common := fmt.Sprintf("linux-headers-%s-amd64", release[1]), fmt.Sprintf("linux-headers-%s-common", release[1])
	tree := cached(t, filepath.Join(kernel, "headers"), func(dir string) {
		t.Logf("fetching %s; if Debian has withdrawn it, delete %s", own, kernel)
		archive := openArchive(t, AMD64)
		archive.unpack(t, dir, own, common, archive.dependency(t, own, "linux-kbuild-"))
	})

	// The package's own Makefile only includes the common one, by a path outside this tree.
	sources := filepath.Join(tree, "usr", "src")
	cmd := exec.Command("make", append([]string{"-f", filepath.Join(sources, common, "Makefile")}, args...)...)
	cmd.Dir = filepath.Join(sources, own)
	// The flags and variables of a make that runs the tests are not for this one.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

// An archive is Debian's packages for one architecture. It has package lists of its own, so the
// host gains no foreign architecture.
type archive struct {
	dir, debianArch string
	updateErrors    string
}

func openArchive(t testing.TB, arch Arch) archive {
	t.Helper()
	Need(t, "apt-get", "apt-cache", "dpkg-deb")
	a := archive{dir: t.TempDir(), debianArch: platforms[arch].debian}
	// This fails for any source that lacks the architecture. If Debian's own failed, so does the next step.
	a.updateErrors = Capture(t, a.apt("apt-get", "update")).Stderr
	return a
}

func (a archive) apt(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, append(args, "-qq",
		"-oAPT::Architecture="+a.debianArch, "-oAPT::Architectures="+a.debianArch, "-oAPT::Sandbox::User=root",
		"-oDir::State::Lists="+a.dir, "-oDir::Cache="+a.dir, "-oDir::State::status=/dev/null")...)
	cmd.Dir = a.dir
	return cmd
}

// dependency returns the package that pkg depends on and whose name starts with prefix.
func (a archive) dependency(t testing.TB, pkg, prefix string) string {
	t.Helper()
	description := Capture(t, a.apt("apt-cache", "show", pkg)).Stdout
	found := regexp.MustCompile(`(?m)^Depends:.* (` + prefix + `[^\s,]+)`).FindStringSubmatch(description)
	if found == nil {
		t.Fatalf("apt knows no %s for %s:\n%s", pkg, a.debianArch, a.updateErrors)
	}
	return found[1]
}

// unpack downloads packages and extracts them into a folder.
func (a archive) unpack(t testing.TB, into string, packages ...string) {
	t.Helper()
	output(t, a.apt("apt-get", append([]string{"download"}, packages...)...))
	files, _ := filepath.Glob(filepath.Join(a.dir, "*.deb"))
	for _, file := range files {
		output(t, exec.Command("dpkg-deb", "--extract", file, into))
	}
}
