#!/usr/bin/env bash
# Installs what the tests and linters need, or names it if it can't.
# Usage: install-tools.sh PREFIX, the folder for the programs from conda-forge.
set -euo pipefail

declare -r prefix=$1
declare -ra debian=(
	clang-14 llvm-14 libclang-rt-14-dev clang-format libbpf-dev g++ dwz
	gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-powerpc64le-linux-gnu libc6-dev-ppc64el-cross
	qemu-user qemu-system-x86 qemu-system-arm qemu-system-ppc xz-utils
	postgresql linux-perf hyperfine time chromium fonts-dejavu-core mandoc bash-completion
)
declare -ra conda=('postgresql>=18' golangci-lint=2.12.2)

declare -a missing=()
for package in "${debian[@]}"; do
	[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
if ((${#missing[@]})); then
	if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
		echo "Run as root on Debian 12, or install these packages first: ${missing[*]}" >&2
		exit 1
	fi
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
fi

if [[ ! -x $prefix/bin/postgres || ! -x $prefix/bin/golangci-lint ]]; then
	if ! command -v micromamba >/dev/null; then
		echo "Install micromamba, or put these conda-forge packages in $prefix: ${conda[*]}" >&2
		exit 1
	fi
	micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "${conda[@]}"
fi
