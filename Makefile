# The front door. CMake and Ninja do the building; docs/development.md describes each target.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CONFIGURE = cmake -S . -G Ninja -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22
CTEST = TIRC_CACHE=off TIRC_RECORDS=off ctest --parallel $(JOBS) --output-on-failure --no-tests=error
KIT = $(BUILD)/tirc-kit

.PHONY: all packages demo test test-peers sanitize sanitize-threads fuzz fuzz-programs lint bench bench-compile bench-growth bench-replay measures test-measures test-peers-tvm kit gpu-kit install clean
.NOTPARALLEL:

all: $(BUILD)/build.ninja
	ninja -C $(BUILD) -j $(JOBS) tirc_cli tirc_rt

packages:
	@scripts/install-packages build

$(BUILD)/build.ninja: | packages
	$(CONFIGURE) -B $(BUILD)

$(BUILD)-sanitize/build.ninja: | packages
	$(CONFIGURE) -B $(BUILD)-sanitize -DTIRC_SANITIZE=address,undefined -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1

demo: all
	$(BUILD)/tirc run examples/matmul_wmma.py --device auto --check --set m=256 --set n=256 --set k=256

test: $(BUILD)/build.ninja
	@scripts/install-packages test
	ninja -C $(BUILD) -j $(JOBS)
	$(CTEST) --test-dir $(BUILD)

TRITON = $(BUILD)/triton
PYTHON = $(TRITON)/bin/python

$(TRITON)/installed: tests/peers/triton/requirements.txt
	@scripts/install-packages build test
	/usr/bin/python3 -m venv $(TRITON)
	$(TRITON)/bin/pip install --quiet --no-compile --requirement $<
	touch $@

test-peers: $(BUILD)/build.ninja $(TRITON)/installed test-peers-tvm
	ninja -C $(BUILD) -j $(JOBS) triton-runner
	$(TRITON)/bin/python tests/peers/triton/calibrate.py $(BUILD)/tests/peers/triton/triton-runner

sanitize: $(BUILD)-sanitize/build.ninja
	@scripts/install-packages test sanitize
	ninja -C $(BUILD)-sanitize -j $(JOBS)
	UBSAN_OPTIONS=print_stacktrace=1 $(CTEST) --test-dir $(BUILD)-sanitize

# Unoptimized, which builds fastest.
$(BUILD)-threads/build.ninja: | packages
	$(CONFIGURE) -B $(BUILD)-threads -DTIRC_SANITIZE=thread -DCMAKE_BUILD_TYPE=None

sanitize-threads: $(BUILD)-threads/build.ninja
	@scripts/install-packages sanitize
	ninja -C $(BUILD)-threads -j $(JOBS) test_threads
	$(CTEST) --test-dir $(BUILD)-threads --tests-regex '^threads$$'

FUZZ = $(BUILD)-fuzz
READERS ?= script trace npy module
FUZZ_SECONDS ?= 60

# With CHUNK_BYTES=0 each request is an allocation of its own, whose ends ASan sees.
$(FUZZ)/build.ninja: | packages
	@scripts/install-packages test sanitize
	$(CONFIGURE) -B $(FUZZ) -DTIRC_SANITIZE=address,undefined,fuzzer-no-link -DCMAKE_BUILD_TYPE=None \
		-DCMAKE_C_FLAGS="-O1 -DCHUNK_BYTES=0"

fuzz: all $(FUZZ)/build.ninja
	ninja -C $(FUZZ) -j $(JOBS) $(addprefix fuzz_,$(READERS))
	/usr/bin/python3 -B tests/fuzz/seeds.py $(BUILD)/tirc $(FUZZ)/corpus
	set -e; for reader in $(READERS); do \
		UBSAN_OPTIONS=print_stacktrace=1 $(FUZZ)/tests/fuzz/fuzz_$$reader $(FUZZ)/corpus/$$reader \
			-dict=$(FUZZ)/corpus/$$reader.dict -artifact_prefix=$(FUZZ)/$$reader- -max_total_time=$(FUZZ_SECONDS) \
			-timeout=20 -rss_limit_mb=2048 -verbosity=0 -print_final_stats=1; \
	done

PROGRAMS ?= 2000
SEED ?= 1

fuzz-programs: $(BUILD)/build.ninja
	ninja -C $(BUILD) -j $(JOBS) test_programs
	seq 0 $$(($(JOBS) - 1)) | xargs -P $(JOBS) -I SHARE env TIRC_CACHE=off TIRC_RECORDS=off TIRC_SEED=$(SEED) \
		TIRC_EPISODES=$$(($(PROGRAMS) / $(JOBS))) TIRC_FIRST=SHARE000000 CK_RUN_CASE=random_programs_give_the_serial_result \
		$(BUILD)/tests/fuzz/programs/test_programs

lint: all
	@scripts/install-packages test lint
	scripts/lint $(BUILD) $(JOBS)

kit: $(BUILD)/build.ninja
	ninja -C $(BUILD) -j $(JOBS) kit
	rm -rf $(KIT)
	cmake --install $(BUILD) --component kit --strip --prefix $(abspath $(KIT)) >/dev/null

# gzip, because a bare machine may have no other decompressor.
gpu-kit: kit
	tar -C $(BUILD) --owner=0 --group=0 -czf $(KIT).tar.gz tirc-kit
	scripts/check-kit $(KIT)

bench: kit
	$(KIT)/run --only benchmarks

bench-compile: kit $(TRITON)/installed
	ninja -C $(BUILD) -j $(JOBS) stand_in_cuda
	$(PYTHON) $(KIT)/python/compile_times.py
	$(PYTHON) $(KIT)/python/launch_times.py --stand-in $(BUILD)/tests/stand_ins/drivers

# Triton brings an nvdisasm and a ptxas, for a machine that has none.
NVDISASM = $(if $(shell command -v nvdisasm),,$(TRITON)/installed)
TRITON_TOOLS = $$(echo $(abspath $(TRITON))/lib/python3*/site-packages/triton/backends/nvidia/bin)
MEASURE = PATH="$$PATH:/usr/local/cuda/bin:$(TRITON_TOOLS)" python3 -B bench/workloads/measures.py \
	--inspector $(BUILD)/bench/bench-inspect --jobs $(JOBS)

measures: $(BUILD)/build.ninja $(NVDISASM)
	ninja -C $(BUILD) -j $(JOBS) bench-inspect
	$(MEASURE) $(foreach pattern,$(ONLY),'$(pattern)') $(addprefix --target ,$(TARGETS)) $(MORE)

test-measures:
	$(MAKE) measures ONLY="large ragged int4 memory" MORE="--first 1 --no-counts --check"

bench-growth: all
	python3 -B bench/growth.py $(BUILD)/tirc

bench-replay: $(BUILD)/build.ninja
	ninja -C $(BUILD) -j $(JOBS) bench-replay
	$(BUILD)/bench/bench-replay examples/schedule/matmul.py examples/schedule/tensor_cores.py

test-peers-tvm: all
	/usr/bin/python3 -m venv $(BUILD)/tvm-peer
	$(BUILD)/tvm-peer/bin/pip install --quiet --requirement tests/peers/tvm/requirements.txt
	$(BUILD)/tvm-peer/bin/python -B tests/peers/tvm/main.py $(BUILD)/tirc $(BUILD)/tvm-peer/cases

install: all
	cmake --install $(BUILD) --strip --prefix $(abspath $(PREFIX))

clean:
	rm -rf $(BUILD) $(BUILD)-sanitize $(BUILD)-threads $(FUZZ)
