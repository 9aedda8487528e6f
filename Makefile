# Each target installs what it lacks. Tools that Debian does not have go into $(TOOLS).
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/truestack-tools
LINT_VERSION := 2.12.2
LINT_HOME := $(TOOLS)/golangci-lint-$(LINT_VERSION)
LINT := $(LINT_HOME)/bin/golangci-lint
MODULES := $(dir $(shell find . -name go.mod -not -path '*/testdata/*'))
OLD_GO := $(foreach minor,18 19 20 21 22 23 24 25,$(TOOLS)/go1.$(minor)/bin/go)

.PHONY: build packages test lint generate check-generated bench accuracy test-go-versions

build:
	CGO_ENABLED=0 go build -o bin/truestack ./cmd/truestack

packages:
	scripts/install-packages.sh

test: packages
	set -e; for module in $(MODULES); do (cd $$module && go test -timeout 30m ./...); done

lint: $(LINT)
	set -e; for module in $(MODULES); do (cd $$module && go vet ./... && $(LINT) run --allow-parallel-runners); done

# Building it takes minutes, so conda-forge's build is used where micromamba is installed.
$(LINT):
ifneq ($(shell command -v micromamba),)
	micromamba create -qy -p $(LINT_HOME) -c conda-forge --no-deps golangci-lint=$(LINT_VERSION)
else
	GOBIN=$(LINT_HOME)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
endif

# The eBPF object is committed, so that building needs no clang.
generate: packages
	go generate ./...

check-generated: packages
	scripts/check-generated.sh

bench: packages
	go test -run '^$$' -bench . -benchtime 1x -timeout 2h -p 1 ./bench/...

accuracy: packages
	go test -timeout 1h -count 1 -run TestAccuracy -v ./internal/verify -full -update

test-go-versions: packages $(OLD_GO)
	TRUESTACK_TEST_GO='$(OLD_GO)' go test -timeout 1h -run 'TestGo' ./...

$(TOOLS)/go1.%/bin/go:
	micromamba create -qy -p $(TOOLS)/go1.$* -c conda-forge --no-deps go=1.$*

# Symbolizing 100,000 addresses of each kind of file beside llvm-symbolizer. Ceph's monitor is the large one.
.PHONY: agreement bench-symbolize
CEPH := $(TOOLS)/ceph-mon

agreement: packages
	go test -timeout 1h -count 1 -run TestAgreement -v ./internal/symbols -addresses 100000

bench-symbolize: packages $(CEPH)
	go test -run '^$$' -bench . -benchtime 1x -timeout 2h ./bench/symbolize -large $(CEPH)/usr/bin/ceph-mon -debug-dir $(CEPH)/usr/lib/debug

$(CEPH):
	scripts/unpack-packages.sh $@ ceph-mon ceph-mon-dbg
