MODULES := . examples/plugin internal/simd/gen
PYTHON := $(shell git ls-files '*.py')

# Packages with assembly, and those that run it.
NEON_PACKAGES = $(shell go list ./internal/... | grep -E '/internal/(simd|strided|broadcast|reduce|gemm|conv|attention|kernels/cpu)(/|$$)')

.PHONY: test test-modules test-race test-neon test-oclgrind cross lint generate generate-go bench

test:
	go test ./...

# The example plug-in and the assembly generators are modules of their own.
test-modules:
	cd examples/plugin && go test ./...
	cd internal/simd/gen && go test ./...

test-race:
	go test -race -short ./device ./dispatch ./tensor/... ./internal/parallel
	go test -race -short ./ops -skip 'SharedCases|/opencl'

# It needs qemu-user and, for the packages that load drivers, libc6-arm64-cross.
test-neon: export GOARCH = arm64
test-neon: export QEMU_LD_PREFIX = /usr/aarch64-linux-gnu
test-neon: export TENON_REQUIRE =
test-neon:
	go test -exec qemu-aarch64 -short $(NEON_PACKAGES)
	go test -exec qemu-aarch64 ./ops -run 'SharedCases/.*/neon'

test-oclgrind:
	.ci/oclgrind $(CONFORMANCE_FLAGS)

cross:
	go vet -tags purego ./...
	for target in linux/arm64 linux/386 darwin/arm64 windows/amd64 js/wasm; do \
		GOOS=$${target%/*} GOARCH=$${target#*/} CGO_ENABLED=0 go build ./... || exit; \
	done

# golangci-lint's cache holds paths, so one that another checkout filled reports on that checkout's files.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/build/lint-cache
lint:
	for module in $(MODULES); do (cd $$module && go vet ./... && golangci-lint run ./...) || exit; done
	ruff check $(PYTHON)
	mypy $(PYTHON)

# The PTX needs linux/amd64 and pip, to fetch NVRTC, but no GPU.
generate: generate-go
	internal/gpu/ptx/generate.sh

generate-go:
	cd internal/simd/gen && go generate ./...
	go generate ./internal/optable

bench:
	go test ./bench -run '^$$' -bench .
