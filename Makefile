# The way in: each target installs what it lacks, and keeps what it makes under build/ and dist/.
# docs/building.md describes the targets.

# The distribution's is built with profiles, and runs the tests a little faster than pyenv's does.
PYTHON ?= $(shell /usr/bin/python3 -c 'import ensurepip, sys; assert sys.version_info >= (3, 11)' \
    2>/dev/null && echo /usr/bin/python3 || echo python3)

JOBS ?= $(shell nproc)
DEMO_FOLDER := build/demo
WHEEL_WERROR := OFF
PYTEST_OPTIONS :=

# Tests spend much of their time waiting for servers, and each process starts its own.
TEST_JOBS ?= 3

BUILD_PACKAGES := gcc libc6-dev cmake ninja-build pkgconf ca-certificates libcurl4-openssl-dev \
    libssl-dev libexpat1-dev libjansson-dev libjpeg-dev libxxhash-dev liburing-dev
PYTHON_PACKAGES := python3 python3-dev python3-venv binutils
TEST_PACKAGES := clang-format-14 clang-tidy-14 libcmocka-dev g++ git openssl \
    ccache util-linux mount e2fsprogs iproute2

# Each major version formats and warns differently. Debian 12 and Ubuntu 24.04 both have this one.
CLANG_FORMAT := clang-format-14
CLANG_TIDY := clang-tidy-14

# Two environments, so that formatting or building a wheel does not download PyTorch.
TOOLS := build/environments/tools
TESTS := build/environments/tests
MINIO := build/tools/minio

INSTALL_IN := $(TOOLS)/bin/python scripts/install-python-packages

C_FILES = $(sort $(shell find src include python/native tests bench examples -name '*.[ch]'))
FOREIGN_C_FILES = $(if $(filter x86_64,$(shell uname -m)),,%_avx2.c %_avx512.c)
CONDA = $(firstword $(shell for name in micromamba mamba conda; do command -v $$name || :; done))

# The sanitizers' memory layouts clash with the wide address randomisation of some kernels.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)
CTEST = $(FIXED_ADDRESSES) ctest --parallel $(JOBS) --output-on-failure --no-tests=error

# The wheel, the library and pip's build from git compile the same files in the same way, each in a
# folder two below its checkout. With this, only the first does the work.
COMPILE_ONCE = $(if $(shell command -v ccache),CMAKE_C_COMPILER_LAUNCHER=ccache CC="$(CC)" \
    CCACHE_DIR="$(CURDIR)/build/ccache" CCACHE_BASEDIR="$(CURDIR)" CCACHE_DEPEND=true \
    CCACHE_IGNOREOPTIONS=-Werror)

MAKEFLAGS += --no-print-directory

# Taken literally, whatever characters the folder's name holds.
override DATA := $(value DATA)
export DATA
export AWS_EC2_METADATA_DISABLED := true

# Compiling is left to the first import. Without the result, each import of PyTorch takes 10 s.
unexport PYTHONDONTWRITEBYTECODE

# Imported before the tests, whose processes would each compile them at the same time.
LARGE_MODULES := torch._dynamo, torchvision, forefeed.geometric, lightning, transformers, accelerate, boto3

.PHONY: all demo test test-thorough lint lint-c lint-python types test-c test-python wheel minio
.PHONY: format clean packages python-packages test-packages build-release build-asan build-tsan

all: build-release

# Features with packages or targets of their own. One that `make test` needs joins TEST_EXTRAS.
include $(wildcard make/*.mk)

demo: build-release
	@scripts/demo build/release "$(DEMO_FOLDER)" "$$DATA"

# clang-tidy takes minutes, and gets the time that the downloads and the tests leave over.
test:
	@scripts/install-packages $(BUILD_PACKAGES) $(PYTHON_PACKAGES) $(TEST_PACKAGES)
	@echo "Installing, building, linting and testing. The first time takes about 20 minutes."
	@nice -n 19 $(MAKE) lint-c & linter=$$!; \
	    $(MAKE) --jobs=3 --output-sync=target $(TESTS)/ready minio build-asan build-tsan wheel \
	        lint-python types $(TEST_EXTRAS) WHEEL_WERROR=ON && \
	    $(MAKE) --jobs=1 --assume-old=wheel test-c test-python; \
	    tested=$$?; wait $$linter && exit $$tested

test-thorough:
	@FOREFEED_TEST_THOROUGH=1 $(MAKE) test

clean:
	rm -rf build dist .mypy_cache .pytest_cache .ruff_cache

# What has to be installed

packages:
	@scripts/install-packages $(BUILD_PACKAGES)

python-packages: packages
	@scripts/install-packages $(PYTHON_PACKAGES)

test-packages: python-packages
	@scripts/install-packages $(TEST_PACKAGES)

$(TOOLS)/ready: requirements/tools.txt | python-packages
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --requirement $<
	@touch $@

build/environments/%/ready: requirements/%.txt | $(TOOLS)/ready
	$(PYTHON) -m venv --without-pip $(@D)
	$(INSTALL_IN) $(@D) --requirement $<
	@touch $@

minio: $(MINIO)/bin/minio

$(MINIO)/bin/minio:
	$(if $(CONDA),\
	    $(CONDA) create --quiet --yes --prefix "$(CURDIR)/$(MINIO)" \
	        --override-channels --channel conda-forge minio-server,\
	    @echo "No micromamba, mamba or conda is on PATH: the tests that need MinIO will skip.")

# Builds

build-release: packages
build-asan build-tsan: test-packages
build-tsan: BUILD_OPTIONS := --target threaded_tests

build-release build-asan build-tsan: build-%:
	@echo "Building in build/$*"
	@scripts/quietly cmake --preset $*
	@scripts/quietly cmake --build build/$* --parallel $(JOBS) $(BUILD_OPTIONS)

wheel: $(TOOLS)/ready | python-packages
	@rm -rf build/wheel/bare dist/forefeed-*.whl
	@echo "Building in build/wheel"
	@$(COMPILE_ONCE) scripts/quietly $(TOOLS)/bin/python -m build --wheel --no-isolation \
	    --config-setting cmake.define.FOREFEED_STATIC_EXPAT=ON \
	    --config-setting cmake.define.FOREFEED_WERROR=$(WHEEL_WERROR) \
	    --config-setting build-dir=build/wheel --outdir build/wheel/bare
	@PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" scripts/quietly \
	    auditwheel repair --wheel-dir dist build/wheel/bare/*.whl
	@du -h dist/forefeed-*.whl

# Checks

lint: lint-c lint-python types

lint-c: test-packages
	@echo "Checking C with $(CLANG_FORMAT) and $(CLANG_TIDY)"
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES) $(CUDA_FILES)
	@scripts/quietly cmake --preset checked -B build/lint -DFOREFEED_PYTHON=ON
	@scripts/tidy $(CLANG_TIDY) build/lint $(JOBS) $(filter-out %.h $(FOREIGN_C_FILES),$(C_FILES))

lint-python: $(TOOLS)/ready
	$(TOOLS)/bin/ruff check
	$(TOOLS)/bin/ruff format --check

types: $(TESTS)/ready
	$(TESTS)/bin/mypy

format: $(TOOLS)/ready test-packages
	@$(CLANG_FORMAT) -i $(C_FILES) $(CUDA_FILES)
	$(TOOLS)/bin/ruff check --select I --fix
	$(TOOLS)/bin/ruff format

test-c: build-asan build-tsan
	$(CTEST) --test-dir build/asan
	$(CTEST) --test-dir build/tsan --label-regex threaded

test-python: $(TESTS)/ready minio build-asan wheel
	$(INSTALL_IN) $(TESTS) --force-reinstall --no-deps dist/forefeed-*.whl
	@$(TESTS)/bin/python -c 'import gc, os; gc.disable(); import $(LARGE_MODULES); os._exit(0)'
	PATH="$(CURDIR)/$(TESTS)/bin:$$PATH" $(COMPILE_ONCE) $(FIXED_ADDRESSES) pytest \
	    --numprocesses=$(TEST_JOBS) --dist=loadfile --no-loadscope-reorder $(PYTEST_OPTIONS)
