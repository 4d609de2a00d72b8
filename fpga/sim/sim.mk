# The kernels in simulation. Paths are from the repository's root.
#
#   build/fpga/infer-MACHINES.so, build/fpga/schedule-MACHINESxDEPTH.so    each with kernel.h's calls

# Name a folder that holds Verilator 5.036 or later and Yosys 0.69 or later, to install neither.
RTL_TOOLS ?= build/fpga/tools/bin
VERILATOR := $(RTL_TOOLS)/verilator
VERILATOR_INCLUDE = $(shell $(VERILATOR) --getenv VERILATOR_ROOT)/include
export RTL_TOOLS

# Packages come before their users.
rtl_files = $(wildcard fpga/rtl/shell/*_pkg.sv fpga/rtl/$1/*_pkg.sv) \
	$(filter-out %_pkg.sv,$(wildcard fpga/rtl/shell/*.sv fpga/rtl/$1/*.sv))
SIM_INPUTS := fpga/rtl/shell/swhen_ports.svh \
	$(addprefix fpga/sim/,kernel.cpp kernel.h kernel.map memory.h repeats.vlt sim.mk)
SIM_TESTED := schedule-6x40 infer-6 schedule-6x10 schedule-17x2 schedule-1x1
SIM_RUNTIME := build/fpga/verilated.o
SIM_CXXFLAGS = -std=c++17 -fPIC -fvisibility=hidden -ftls-model=local-dynamic \
	-isystem $(VERILATOR_INCLUDE) -isystem $(VERILATOR_INCLUDE)/vltstd

.PHONY: test-rtl rtl-figures
.SECONDARY: $(SIM_RUNTIME)

## The RTL alone: lint, AXI under stalls, commands, Vitis files and synthesis.
test-rtl: $(VENV)/.installed-dev $(SIM_RUNTIME)
	$(MAKE) --jobs=2 $(SIM_TESTED:%=build/fpga/%.so)
	$(BIN)/python -m pytest --numprocesses=2 --dist=worksteal fpga/tests/rtl $(PYTEST_ARGS)

## The table of docs/fpga-kernels.md.
rtl-figures: $(VENV)/.installed | $(VERILATOR)
	$(BIN)/python -m fpga.synth.figures

build/fpga/tools/bin/verilator:
	@command -v micromamba >/dev/null || { \
		echo "Install micromamba, or set RTL_TOOLS to a folder with verilator and yosys." >&2; false; }
	micromamba create --quiet --yes --prefix $(abspath build/fpga/tools) --channel conda-forge \
		verilator=5.052 yosys=0.69

$(SIM_RUNTIME): fpga/sim/sim.mk | $(VERILATOR)
	mkdir -p $(@D)
	printf '#include "%s.cpp"\n' verilated verilated_dpi verilated_threads \
		| $(CXX) $(SIM_CXXFLAGS) -O0 -xc++ -c - -o $@

# $1 is the kernel, and $2 its parameters.
define build_kernel
	rm -rf $(@:.so=) && mkdir -p $(@:.so=)
	$(VERILATOR) --cc -O3 --no-timing --x-assign fast --output-split 0 --prefix Vkernel --Mdir $(@:.so=) \
		-Ifpga/rtl/shell --top-module swhen_$1 $2 --quiet fpga/sim/repeats.vlt $(call rtl_files,$1)
	cd $(@:.so=) && printf '#include "%s"\n' *Slow.cpp > slow.cc \
		&& printf '#include "%s"\n' $$(ls *.cpp | grep -v Slow) kernel.cpp > fast.cc
	$(CXX) $(SIM_CXXFLAGS) -O0 -c $(@:.so=)/slow.cc -o $(@:.so=)/slow.o
	$(CXX) $(SIM_CXXFLAGS) -O1 -Ifpga/sim -I$(@:.so=) -c $(@:.so=)/fast.cc -o $(@:.so=)/fast.o
	$(CXX) -shared -pthread -Wl,--version-script=fpga/sim/kernel.map $(@:.so=)/*.o $(SIM_RUNTIME) -o $@
endef

build/fpga/infer-%.so: $(call rtl_files,infer) $(SIM_INPUTS) $(SIM_RUNTIME)
	$(call build_kernel,infer,-GMACHINES=$*)

build/fpga/schedule-%.so: $(call rtl_files,schedule) $(SIM_INPUTS) $(SIM_RUNTIME)
	$(call build_kernel,schedule,-GMACHINES=$(subst x, -GDEPTH=,$*))
