# CUDA code is formatted like the rest, and the tests compile it with NVRTC and with nvcc.

CUDA_FILES := $(sort $(shell find src include tests examples bench -name '*.cu' -o -name '*.cuh'))
NVCC := build/environments/nvcc

TEST_EXTRAS += nvcc

.PHONY: nvcc

nvcc: $(if $(shell command -v nvcc),,$(NVCC)/ready)
