# GNU make (gmake on illumos). docs/contributing.md describes the targets.

GO      ?= go
TAR     ?= tar
PREFIX  ?= /usr/local
BIN     ?= bin
DIST    ?= dist
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= illumos-amd64 linux-amd64 linux-arm64
# Tests at a time: more than a small machine has cores, since many of them mostly wait.
PARALLEL ?= 6
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 0)

export CGO_ENABLED := 0

# The prefix that the files in packaging/ name, and that the archives are made for.
packaged := /opt/sledctl
release = -X github.com/sledctl/sledctl/cmd.release=$(VERSION)
root = $(DESTDIR)$(PREFIX)

.PHONY: build demo test lint vet generate check-generated install install-built dist \
	conformance torture soak bench test-openzfs clean

build:
	$(GO) build -buildvcs=false -ldflags '$(release)' -o '$(BIN)/' ./cmd/sledctl ./cmd/sledsim

demo: build
	@PATH="$$(cd '$(BIN)' && pwd):$$PATH" sh examples/demo.sh

# Left to Go, so that the race test has the race detector wherever there is a C compiler.
test torture: export CGO_ENABLED :=

test:
	$(GO) test -timeout 30m -parallel $(PARALLEL) ./...

lint: vet
	golangci-lint run --allow-parallel-runners ./...

vet:
	GOOS=linux $(GO) vet ./...
	GOOS=illumos GOARCH=amd64 $(GO) vet ./...

generate:
	$(GO) run ./cmd/gendoc docs .

check-generated:
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && $(GO) run ./cmd/gendoc docs "$$fresh" && \
	diff -ru man "$$fresh/man" && diff -ru completions "$$fresh/completions" || \
	{ echo 'man/ or completions/ is stale: run make generate' >&2; exit 1; }
	$(GO) mod tidy -diff

# $(call put,MODE,FILES,FOLDER[,NAME[,FILTER]]) renames into place, so a running sledctl can be upgraded.
# It stands in for install(1), whose arguments differ on illumos.
put = umask 022 && mkdir -p '$(root)/$(3)' && for file in $(2); do \
	to='$(root)/$(3)'/$(or $(4),$$(basename "$$file")); \
	$(or $(5),cat) <"$$file" >"$$to.new" && chmod $(1) "$$to.new" && mv -f "$$to.new" "$$to" || exit 1; done
relocate = sed 's|$(packaged)|$(PREFIX)|g'

install: build
	@$(MAKE) --no-print-directory install-built

# Installs the binaries that are in BIN already, so it needs no Go.
install-built:
	@$(call put,755,'$(BIN)/sledctl' '$(BIN)/sledsim',bin)
	@$(call put,644,man/*.8,share/man/man8)
	@$(call put,644,man/*.5,share/man/man5)
	@$(call put,644,completions/sledctl.bash,share/bash-completion/completions,sledctl)
	@$(call put,644,completions/_sledctl,share/zsh/site-functions)
	@$(call put,644,completions/sledctl.fish,share/fish/vendor_completions.d)
	@$(call put,755,packaging/sledctl-method packaging/sledctl-boot packaging/sledctl-metrics,libexec,,$(relocate))
	@$(call put,644,packaging/smf/*.xml,share/sledctl/smf,,$(relocate))
	@$(call put,644,packaging/crontab packaging/sledctl.p5m,share/sledctl,,$(relocate))
	@$(call put,644,$(wildcard *.md LICENSE),share/doc/sledctl)
	@cp -RL docs examples '$(root)/share/doc/sledctl/' && chmod -R u=rwX,go=rX '$(root)/share/doc/sledctl'
	@echo 'installed in $(root)'

# Needs GNU tar. The same commit and Go release give the same bytes.
dist:
	mkdir -p '$(DIST)' && rm -f '$(DIST)'/sledctl-*.tar.gz '$(DIST)/SHA256SUMS'
	@set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; for platform in $(PLATFORMS); do \
		name=sledctl-$(VERSION)-$$platform; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(GO) build -trimpath -buildvcs=false -ldflags '-s -w $(release)' \
			-o "$$stage/bin/" ./cmd/sledctl ./cmd/sledsim; \
		$(MAKE) -s install-built BIN="$$stage/bin" DESTDIR="$$stage/$$platform" PREFIX=$(packaged) >/dev/null; \
		mv "$$stage/$$platform$(packaged)" "$$stage/$$name"; \
		$(TAR) -C "$$stage" -cf "$$stage/archive" --format=ustar --sort=name --mtime=@$(SOURCE_DATE_EPOCH) \
			--owner=0 --group=0 --numeric-owner "$$name"; \
		gzip -n <"$$stage/archive" >'$(DIST)'/"$$name.tar.gz"; \
	done
	cd '$(DIST)' && sha256sum sledctl-*.tar.gz >SHA256SUMS && cat SHA256SUMS

conformance:
	GOOS=illumos GOARCH=amd64 $(GO) test -c -o '$(BIN)/conformance/' ./zfsx ./zonex ./smfx

# -count=1 turns off the test cache, whose log of opened files grows to gigabytes here.
torture:
	SLEDCTL_TORTURE=all $(GO) test -count=1 -timeout 0 -parallel $(PARALLEL) -run 'Sweep|Race|Model|RoundTrip|ZFSBlankDisk|IdleDisk|ZFSLoop' ./test/e2e

soak:
	SLEDCTL_SOAK=10000 $(GO) test -count=1 -timeout 0 -v -run Soak ./test/e2e

bench:
	$(GO) test -timeout 0 -run '^$$' -bench . -benchtime 1x ./test/bench

test-openzfs:
	test/openzfs/run.sh

clean:
	rm -rf bin dist
