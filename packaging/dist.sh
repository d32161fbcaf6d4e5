#!/usr/bin/env bash
# Makes a tarball and a .deb with a static binary for each architecture.
# Usage: dist.sh NATIVE DIR ARCH..., where NATIVE is a build that runs on this host.
set -euo pipefail
umask 022

declare -r native=$1 out=$2
shift 2
declare -rA triplet=([amd64]=x86_64 [arm64]=aarch64 [ppc64le]=powerpc64le)
declare -rA debian=([amd64]=amd64 [arm64]=arm64 [ppc64le]=ppc64el)

declare version work
read -r _ _ version _ < <("$native" --version)
[[ $version == v* ]] || version=v0.0.0-devel
version=${version#v}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# With the commit's time on every file, one commit and one toolchain give the same bytes.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH

# The licences of all that is linked in ask to be passed on with it.
licences() {
	local module dir
	cat LICENSE
	while read -r module dir; do
		printf '\n==== %s\n\n' "$module"
		find "$dir" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|notice\)[^/]*' -print0 | sort -z | xargs -0r cat
	done < <(
		echo "Go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/cacheprof | sort -u
	)
	printf '\n==== The GNU C Library\n\nTo link with another version of it, build cacheprof from its source.\n\n'
	cat /usr/share/common-licenses/LGPL-2.1
}

# pack_deb TREE ARCH moves a tree into the places where Debian has such files.
pack_deb() {
	local -r root=$work/deb-$2 debian_version=${version/-/\~}
	mkdir -p "$root/DEBIAN"
	mv "$1" "$root/usr"
	mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
	rm "$root/usr/share/doc/cacheprof/LICENSE"
	gzip -9n "$root"/usr/share/man/man1/*
	sed -e "s/@VERSION@/${debian_version//-/.}/" -e "s/@ARCH@/${debian[$2]}/" \
		-e "s/@KIB@/$(du -sk --apparent-size "$root" | cut -f1)/" packaging/control >"$root/DEBIAN/control"
	(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$work/done" >/dev/null
}

mkdir -p "$work/done" "$out"
licences >"$work/copyright"
for arch; do
	declare name=cacheprof-$version-linux-$arch compiler=${triplet[$arch]}-linux-gnu-gcc
	if ! command -v "$compiler" >/dev/null; then
		echo "$compiler is missing; \"make tools\" installs it" >&2
		exit 1
	fi
	[[ $arch != $(go env GOHOSTARCH) ]] || compiler=$(go env CC)
	# Symbols and DWARF stay, because the lab profiles its own code.
	CGO_ENABLED=1 GOARCH=$arch CC=$compiler go build -ldflags=-extldflags=-static -o "$work/cacheprof" ./cmd/cacheprof
	packaging/install.sh "$work/cacheprof" "$native" "$work/$name"
	cp "$work/copyright" "$work/$name/share/doc/cacheprof/"
	tar -C "$work" --sort=name --owner=0 --group=0 --mtime="@$SOURCE_DATE_EPOCH" -czf "$work/done/$name.tar.gz" "$name"
	pack_deb "$work/$name" "$arch"
done
(cd "$work/done" && sha256sum cacheprof* >SHA256SUMS)
mv "$work"/done/* "$out"
cat "$out/SHA256SUMS"
