# Programs that the tests need and Debian lacks: a newer PostgreSQL, and golangci-lint.
TOOLS ?= /opt/cacheprof-test
export CACHEPROF_TEST_PG_PREFIX ?= $(TOOLS)

C_SOURCES = $(shell git ls-files '*.c' '*.h')
# The BPF programs get the same warnings from go generate, and the tests' workloads from the tests.
CGO_SOURCES = $(shell git ls-files '*.c' ':!bpf' ':!*testdata*')
COMPILERS = x86_64 aarch64 powerpc64le

.PHONY: build run test lint generate check-generated tools

build:
	go build -o bin/cacheprof ./cmd/cacheprof

run: build
	bin/cacheprof lab numa

test: tools
	go test -count=1 -timeout 30m ./...

lint: tools
	go vet ./...
	$(TOOLS)/bin/golangci-lint run
	clang-format --dry-run -Werror $(C_SOURCES)
	set -e; for target in $(COMPILERS); do \
		for source in $(CGO_SOURCES); do \
			$$target-linux-gnu-gcc -O2 -Wall -Wextra -Werror -Iscanlab/internal/engine -S -o /dev/null $$source; \
		done; \
	done

generate: tools
	go generate ./...

check-generated: generate
	go mod tidy -diff
	git diff --exit-code --stat -- bpf

tools:
	scripts/install-tools.sh $(TOOLS)
