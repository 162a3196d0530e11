MODULES := . examples/plugin examples/models internal/simd/gen bench/gopeers
PYTHON := $(shell git ls-files '*.py')

# Packages with assembly, and those that run it.
NEON_PACKAGES = $(shell go list ./internal/... | grep -E '/internal/(simd|cpu|kernels/cpu)(/|$$)')

.PHONY: test test-modules test-race test-neon test-old-cpus test-oclgrind test-sycl test-cuda-sanitizer test-purego test-install cross api api-baseline lint generate generate-go bench bench-programs bench-pack compare compare-gpu publish

test:
	go test ./...

# The example plug-in, the models and the assembly generators are modules of their own.
test-modules:
	cd examples/plugin && go test ./...
	cd examples/models && go test ./...
	cd internal/simd/gen && go test ./...

# The race detector makes sync.Pool drop things, so a test that counts allocations cannot hold under it.
test-race: export GORACE = atexit_sleep_ms=0
test-race:
	go test -race -short ./device ./dispatch ./tensor ./tensor/safetensors ./internal/core/parallel
	go test -race -short ./ops ./ops/plan ./profile -skip 'SharedCases|NothingIsLeftOn|/(opencl|sycl)'

# It needs qemu-user and, for the packages that load drivers, libc6-arm64-cross.
test-neon: export GOARCH = arm64
test-neon: export QEMU_LD_PREFIX = /usr/aarch64-linux-gnu
test-neon: export TENON_REQUIRE =
test-neon:
	go test -exec qemu-aarch64 -short $(NEON_PACKAGES)
	go test -exec qemu-aarch64 ./ops -run 'SharedCases/.*/neon'

# An instruction that the CPU lacks ends the test. Sandy Bridge has AVX but no FMA, and Nehalem has neither.
test-old-cpus:
	for cpu in SandyBridge,-x2apic,-tsc-deadline Nehalem; do \
		go test -exec "qemu-x86_64 -cpu $$cpu" ./internal/testkit/conformance -run Kernels/cpu -cases 2 -dtypes float32,float16,float64,uint8,complex64 || exit; \
	done

test-oclgrind:
	.ci/oclgrind $(CONFORMANCE_FLAGS)

# It needs linux/amd64 and pip, which fetches 500 MB.
test-sycl:
	.ci/sycl

test-purego:
	go test -tags purego -short ./ops ./internal/testkit/conformance -skip 'Soak|/(reference|opencl|cuda|sycl)|SharedCases/.*/(reference|fake|bare|opencl|cuda|sycl)'

test-install:
	.ci/install

test-cuda-sanitizer:
	.ci/sanitize

# Unoptimised code compiles in much less time, and none of it is run.
cross: UNOPTIMISED = -gcflags='all=-N -l -dwarf=false -c=1' -ldflags=-s
cross:
	for target in darwin/arm64 windows/amd64 linux/386 js/wasm; do \
		(export GOOS=$${target%/*} GOARCH=$${target#*/} CGO_ENABLED=0 && go build $(UNOPTIMISED) ./... && go vet $(UNOPTIMISED) ./...) || exit; \
	done

api:
	.ci/api

api-baseline:
	.ci/api -update

# In a workspace, what the modules share is analysed only once. It hides a gap in one's go.mod, which go list finds.
# golangci-lint's cache holds paths, so one that another checkout filled reports on that checkout's files.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/build/lint/cache
lint: export GOWORK = $(CURDIR)/build/lint/go.work
lint:
	for module in $(MODULES); do GOWORK=off go list -C $$module -deps -test ./... >/dev/null || exit; done
	mkdir -p build/lint && rm -f $(GOWORK) && go work init $(MODULES:%=$(CURDIR)/%)
	go vet $(MODULES:%=./%/...)
	golangci-lint run $(MODULES:%=./%/...)
	ruff check $(PYTHON)
	mypy $(PYTHON)

# The PTX needs linux/amd64 and pip, to fetch NVRTC, but no GPU.
generate: generate-go
	internal/gpu/ptx/generate.sh -changed

generate-go:
	cd internal/simd/gen && go generate ./...
	go generate ./internal/kernels/gen

BENCH ?= Workloads|Overhead|Service
bench:
	go test ./bench -run '^$$' -bench '$(BENCH)' $(BENCH_FLAGS)

# gomlx/compute is at its best with this toolchain, which go fetches. Tenon is built by the plain one.
PEER_GO ?= GOTOOLCHAIN=go1.27.3 GOEXPERIMENT=simd go
PACK := $(CURDIR)/build/bench

bench-programs: export CGO_ENABLED = 0
bench-programs:
	go test -c -ldflags=-s -o $(PACK)/bench.test ./bench
	go test -c -ldflags=-s -o $(PACK)/platform.test ./internal/testkit/platformtest
	go build -ldflags=-s -o $(PACK)/ ./bench/startup
	cd bench/gopeers && go build -ldflags=-s -o $(PACK)/ ./smallcalls && $(PEER_GO) build -modfile cuda.mod -ldflags=-s -o $(PACK)/gopeers *.go
	go test -C examples/models -c -ldflags=-s -o $(PACK)/models.test
	go build -C examples/models -ldflags=-s -o $(PACK)/ ./generate
	cp bench/*.py $(PACK)

# All that a machine with PyTorch needs, though it has no Go and no network.
bench-pack: bench-programs
	tar -C build --exclude __pycache__ -czf build/bench.tar.gz bench

# PEERS names a Python that has these packages. pip compiles llama.cpp for this CPU.
PEERS ?= build/peers/bin/python
PEER_PACKAGES = torch torchvision numpy transformers onnx onnxruntime gguf llama-cpp-python
build/peers/bin/python:
	python3 -m venv build/peers && build/peers/bin/pip install -q $(PEER_PACKAGES) || { rm -rf build/peers; exit 1; }

build/models/%.gguf: | $(filter build/%,$(PEERS))
	mkdir -p $(@D) && $(PEERS) bench/random_model.py $@

THREADS ?= 1 2
CPU_MODELS = $(patsubst %,build/models/1B-%.gguf,Q4_K_M Q4_0 Q8_0)
compare: bench-programs $(CPU_MODELS)
	mkdir -p build/results
	for threads in $(THREADS); do \
		saved=build/results/cpu-$$threads.jsonl; rm -f $$saved; set -- --threads $$threads --json $$saved; \
		$(PEERS) $(PACK)/compare.py $(PACK)/bench.test "$$@" --compile --go-peers --also --rounds 7 --turn 0.02 $(COMPARE_FLAGS) && \
		$(PEERS) $(PACK)/plan_peers.py $(PACK)/bench.test "$$@" && \
		$(PEERS) $(PACK)/models.py $(PACK)/models.test "$$@" --compile && \
		$(PEERS) $(PACK)/decoder.py $(PACK)/generate $(CPU_MODELS) "$$@" || exit; \
	done

# The decoders' peers are figures from an H100.
GPU_MODELS = $(patsubst %,build/models/%.gguf,8B-Q4_K_M 8B-Q8_0 8B-BF16 1B-Q4_K_M 1B-BF16 135M-BF16)
compare-gpu: SAVED = build/results/gpu.jsonl
compare-gpu: bench-programs $(GPU_MODELS)
	mkdir -p build/results && rm -f $(SAVED)
	$(PEERS) $(PACK)/compare.py $(PACK)/bench.test --device cuda,cuda-driver,opencl --compile --go-peers --also --json $(SAVED) $(COMPARE_FLAGS)
	$(PEERS) $(PACK)/plan_peers.py $(PACK)/bench.test --device cuda --json $(SAVED)
	$(PEERS) $(PACK)/models.py $(PACK)/models.test --device cuda --compile --threads 4 --json $(SAVED)
	TENON_CUBLASLT=off $(PEERS) $(PACK)/decoder.py $(PACK)/generate $(GPU_MODELS) --device cuda --recorded H100 --threads 4 --json $(SAVED)

# The tables of docs/performance.md and the README's chart, from bench/results.
publish:
	python3 bench/publish.py
