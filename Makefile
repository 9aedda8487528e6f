# Each target installs what it lacks. Tools that Debian does not have go into $(TOOLS).
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/truestack-tools
export TRUESTACK_TOOLS := $(TOOLS)

MODULES := $(dir $(shell find . -name go.mod -not -path '*/testdata/*'))
LINT_VERSION := 2.12.2
LINT_HOME := $(TOOLS)/golangci-lint-$(LINT_VERSION)
LINT := $(LINT_HOME)/bin/golangci-lint
SPEEDSCOPE := $(TOOLS)/speedscope/node_modules/speedscope
OLD_GO := $(foreach minor,18 19 20 21 22 23 24 25,$(TOOLS)/go1.$(minor)/bin/go)
NODES := $(foreach major,20 22 24,$(TOOLS)/node$(major)/bin/node)
JDKS := $(foreach release,21 25,$(TOOLS)/jdk$(release)/bin/java)
PYTHONS := $(foreach minor,9 10 11 12 13 14 14t,$(TOOLS)/python3.$(minor)/bin/python)
RUBIES := $(foreach version,3.2 3.3 3.4 4.0,$(TOOLS)/ruby$(version)/bin/ruby)
PHPS := $(foreach version,8.1 8.5,$(TOOLS)/php$(version)/bin/php)
TYPESCRIPT := $(TOOLS)/typescript/node_modules/typescript
KERNELS := $(TOOLS)/linux-amd64 $(TOOLS)/linux-arm64 $(TOOLS)/newer-linux
ARM64 := $(addprefix $(TOOLS)/,newer-arm64-linux bookworm-arm64 trixie-arm64 arm64-node20 bookworm-arm64-python trixie-arm64-python)
CONDA := micromamba create -qy -c conda-forge -p

# Whatever CI compiles of the project has a release's flags, so that it is compiled only once.
RELEASE := CGO_ENABLED=0 GOFLAGS=-trimpath

.PHONY: build dist packages test-tools test lint-tools lint cross generate check-generated bench fuzz
.PHONY: accuracy accuracy-firmware agreement test-cases test-deadlocks test-go-versions test-runtimes test-interpreters test-runtimes-arm64 test-kernels test-service test-race

build:
	CGO_ENABLED=0 go build -o bin/truestack ./cmd/truestack

dist: cross
	packaging/dist.sh dist

packages:
	scripts/install-packages.sh

# Debian's Java has no virtual threads, and its Python records no awaiters. Without micromamba their tests are skipped.
NEWER := $(if $(shell command -v micromamba),$(TOOLS)/jdk21/bin/java $(TOOLS)/python3.14/bin/python)

test-tools: packages $(SPEEDSCOPE) $(TYPESCRIPT) $(NEWER)

# The lint target runs go vet. Fixtures are built with flags of their own. Most tests run a binary that they
# build, of which Go's cache of results knows nothing. The longest packages go first, so that none runs alone at the end.
TEST := $(RELEASE) go test -vet=off -count 1 -timeout 30m -exec 'env -u CGO_ENABLED -u GOFLAGS'
test: test-tools
	$(TEST) ./test/record ./test/runtimes ./test/interpreters ./...
	set -e; for module in $(filter-out ./,$(MODULES)); do (cd $$module && $(TEST) ./...); done

lint-tools: $(LINT) $(TYPESCRIPT)

# The linter's cache holds absolute paths. Another checkout's entries would lose their nolint lines, so each has its own.
lint: export GOLANGCI_LINT_CACHE := $(LINT_HOME)/cache$(CURDIR)
lint: lint-tools
	node $(TYPESCRIPT)/bin/tsc -p internal/output/html/page
	set -e; export $(RELEASE); for module in $(MODULES); do (cd $$module && go vet -tags kernels ./... && $(LINT) run --build-tags kernels --allow-parallel-runners); done

# The other systems that truestack builds for. The tests only check their types, which is far quicker.
cross:
	set -e; for system in linux/arm64 darwin/arm64 windows/amd64; do GOOS=$${system%/*} GOARCH=$${system#*/} go vet ./cmd/truestack; done

# The eBPF objects are committed, so that building needs no clang.
generate: packages
	go generate ./...

check-generated: packages
	$(RELEASE) scripts/check-generated.sh

# Long runs. BENCH=./bench/record picks one group of benchmarks, and FUZZTIME is for each target.
BENCH ?= ./bench/... ./internal/dump ./test/interpreters
FUZZTIME ?= 3m

bench: packages $(TYPESCRIPT) $(TOOLS)/ceph-mon $(TOOLS)/samply/bin/samply $(TOOLS)/py-spy $(TOOLS)/rbspy
	go test -run '^$$' -bench . -benchtime 1x -timeout 2h -p 1 $(BENCH)

fuzz: packages
	scripts/fuzz.sh $(FUZZTIME)

accuracy: packages
	go test -timeout 1h -count 1 -run 'TestAccuracy|TestGoIsJudged' -v ./internal/verify -full -update
	go test -timeout 1h -count 1 -run GDB -v ./test/tailcalls -full

accuracy-firmware: packages
	go test -timeout 1h -count 1 -run 'TestAccuracy|Traps' -v ./test/firmware -full -update

agreement: packages
	go test -timeout 1h -count 1 -run TestAgreement -v ./internal/symbols -addresses 100000

test-go-versions: packages $(OLD_GO)
	TRUESTACK_TEST_GO='go $(OLD_GO)' go test -timeout 1h -count 1 -run 'TestGo' ./...

test-cases: packages
	go test -count 1 -v -run 'TestCases' ./test/record -full

test-deadlocks: packages
	go test -count 1 -v -run 'Deadlock' ./test/dump -full

test-runtimes: test-interpreters $(NODES) $(JDKS) $(TYPESCRIPT)
	TRUESTACK_TEST_NODE='$(NODES)' TRUESTACK_TEST_JAVA='java $(JDKS)' TRUESTACK_TEST_VIRTUAL_JAVA='$(JDKS)' \
		go test -timeout 1h -count 1 -v ./test/runtimes -full

test-interpreters: packages $(PYTHONS) $(RUBIES) $(PHPS)
	TRUESTACK_TEST_PYTHON='/usr/bin/python3 $(PYTHONS)' TRUESTACK_TEST_ASYNC_PYTHON='$(filter %3.14/bin/python %3.14t/bin/python,$(PYTHONS))' \
		TRUESTACK_TEST_RUBY='/usr/bin/ruby $(RUBIES)' TRUESTACK_TEST_PHP='/usr/bin/php8.2 $(PHPS)' \
		sh -ec 'go test -count 1 ./internal/runtime/...; go test -timeout 2h -count 1 -v ./test/interpreters -full'

test-runtimes-arm64: packages $(ARM64)
	go test -timeout 2h -count 1 -v -tags kernels ./test/arm64

test-kernels: packages $(KERNELS)
	go test -timeout 1h -count 1 -v -tags kernels ./test/kernels
	go test -timeout 1h -count 1 -v -tags kernels -run Guest ./test/dump

test-service: packages $(TOOLS)/systemd-amd64
	go test -timeout 1h -count 1 -v -tags kernels ./test/service

test-race: packages
	TRUESTACK_TEST_RACE=1 go test -timeout 1h -count 1 -race ./symbolize ./examples/... ./internal/... ./test/agent ./test/dump ./test/record ./test/report
	TRUESTACK_TEST_RACE=1 go test -count 1 -p 1 -run SeveralCores ./test/interpreters ./test/runtimes

# Building the linter takes minutes, so conda-forge's build is used where micromamba is installed.
$(LINT):
ifneq ($(shell command -v micromamba),)
	$(CONDA) $(LINT_HOME) --no-deps golangci-lint=$(LINT_VERSION)
else
	GOBIN=$(LINT_HOME)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
endif

$(SPEEDSCOPE): | packages
	npm install --silent --ignore-scripts --prefix $(TOOLS)/speedscope speedscope@1.23.1

$(TYPESCRIPT): | packages
	npm install --silent --ignore-scripts --prefix $(TOOLS)/typescript typescript@5.6.3

$(TOOLS)/go1.%/bin/go:
	$(CONDA) $(TOOLS)/go1.$* --no-deps go=1.$*

$(TOOLS)/node%/bin/node:
	$(CONDA) $(TOOLS)/node$* nodejs=$*

$(TOOLS)/jdk%/bin/java:
	$(CONDA) $(TOOLS)/jdk$* openjdk=$*

$(TOOLS)/python3.%/bin/python:
	$(CONDA) $(TOOLS)/python3.$* python=3.$*

$(TOOLS)/python3.14t/bin/python:
	$(CONDA) $(TOOLS)/python3.14t python-freethreading=3.14

$(TOOLS)/ruby%/bin/ruby:
	$(CONDA) $(TOOLS)/ruby$* ruby=$*

$(TOOLS)/php%/bin/php:
	$(CONDA) $(TOOLS)/php$* php=$*

$(TOOLS)/py-spy $(TOOLS)/rbspy:
	$(CONDA) $@ --no-deps $(notdir $@)

$(TOOLS)/samply/bin/samply:
	$(CONDA) $(TOOLS)/samply samply

$(TOOLS)/linux-%:
	scripts/unpack-packages.sh $@ $* linux-image-$*

$(TOOLS)/newer-linux:
	scripts/unpack-packages.sh $@ amd64 linux-image-6.12-amd64 busybox-static

$(TOOLS)/newer-arm64-linux:
	scripts/unpack-packages.sh $@ arm64 linux-image-6.12-arm64

$(TOOLS)/bookworm-arm64:
	scripts/unpack-packages.sh $@ bookworm/arm64 busybox-static openjdk-17-jdk-headless...

# The last package brings the libraries that Node needs.
$(TOOLS)/trixie-arm64:
	scripts/unpack-packages.sh $@ trixie/arm64 busybox-static openjdk-21-jdk-headless... openjdk-25-jdk-headless... nodejs...

$(TOOLS)/%-arm64-python:
	scripts/unpack-packages.sh $@ $*/arm64 busybox-static python3...

# Named by its address, a package comes without those that it depends on.
$(TOOLS)/arm64-node20:
	$(CONDA) $@ --platform linux-aarch64 \
		"$$(micromamba search --json -c conda-forge --platform linux-aarch64 nodejs=20.18.1=hf3efe76_0 | grep -om 1 'http[^"]*\.conda')"

# Enough of Debian to boot its kernel, run systemd and install a package.
$(TOOLS)/systemd-amd64:
	scripts/unpack-packages.sh $@ amd64 linux-image-amd64 systemd... dpkg... dash coreutils... diffutils libc-bin util-linux...

# Ceph's monitor has over 200 MB of DWARF.
$(TOOLS)/ceph-mon:
	scripts/unpack-packages.sh $@ amd64 ceph-mon ceph-mon-dbg
