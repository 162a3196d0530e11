#!/bin/sh
# Rebuilds the embedded PTX with a pinned NVRTC, which needs linux/amd64 and pip but no GPU.
# With -changed it builds only the modules whose source has changed.
set -eu
cd "$(dirname "$0")/../../.."

# An early release, so that every CUDA 12 driver can load what it emits.
version=12.0.140
sha256=8e94e991d85c422de4da87bdc7472fdc1364367bd4aace7000b559cd33122071
nvrtc=build/nvrtc-$version

if [ ! -d "$nvrtc" ]; then
	mkdir -p build
	download=$(mktemp -d build/download.XXXXXX)
	trap 'rm -rf "$download"' EXIT
	python3 -m pip download --quiet --no-deps --only-binary :all: --dest "$download" "nvidia-cuda-nvrtc-cu12==$version"
	echo "$sha256  $(echo "$download"/*.whl)" | sha256sum --check --quiet
	python3 -m zipfile --extract "$download"/*.whl "$download"
	mv "$download/nvidia/cuda_nvrtc/lib" "$nvrtc"
fi

go run ./internal/platform/cuda/ptxgen -nvrtc "$nvrtc" -out internal/gpu/ptx/modules "$@"
