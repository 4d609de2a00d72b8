# The FPGA tests, and the simulated cards on which Debian's pyxrt runs the RTL.
include fpga/sim/sim.mk

XRT := build/fpga/xrt
XRT_PACKAGES := python3-xrt libxrt-utils libxrt-dev libboost-dev uuid-dev
XRT_LIBRARIES = $(XRT)/root/usr/lib/$(shell uname -m)-linux-gnu
XCLBINS := $(XRT)/swhen.xclbin $(XRT)/infer.xclbin $(XRT)/schedule.xclbin

.PHONY: test-fpga test-host simulated-cards

## The RTL's own checks, and then the host code on it. Installs what it needs, and skips nothing.
test-fpga: test-rtl test-host

test-host: simulated-cards $(VENV)/.installed-dev
	CI=true scripts/install-test-packages
	CI=true $(BIN)/pytest --numprocesses=2 --dist=loadfile fpga/tests/host $(PYTEST_ARGS)

## build/fpga/xrt/python3, whose pyxrt sees two simulated cards, and xclbins for them.
simulated-cards: $(XRT)/.shim $(XCLBINS)

# XRT's packages lack the headers that a shim is written against, so those come from its source.
$(XRT)/.unpacked:
	mkdir -p $(XRT)/headers
	root=$$(scripts/debian-root --unpack --source xrt trixie-backports $(XRT_PACKAGES)) && \
		ln -sfn "$$root" $(XRT)/root
	tar -xf $(XRT)/root/usr/src/xrt_*.orig.tar.* -C $(XRT)/headers \
		--transform 's,.*/XRT/src/runtime_src/,,' --wildcards '*/XRT/src/runtime_src/core/*.h'
	ln -sfr fpga/shim/with-xrt $(XRT)/python3
	ln -sfr fpga/shim/with-xrt $(XRT)/xclbinutil
	@touch $@

# XRT looks for a shim beside its libraries, and for xrt.ini beside the program, here the loader.
$(XRT)/.shim: $(wildcard fpga/shim/*.cpp fpga/shim/*.h) fpga/sim/kernel.h $(XRT)/.unpacked
	$(CXX) -std=c++17 -O1 -Wall -Wextra -Werror -shared -fPIC -Ifpga/sim \
		-isystem $(XRT)/headers -isystem $(XRT)/headers/core/include \
		-idirafter $(XRT)/root/usr/include $(filter %.cpp,$^) \
		$(XRT_LIBRARIES)/libxrt_coreutil.so.2 -o $(XRT_LIBRARIES)/libxrt_swhen.so.2
	cp fpga/shim/xrt.ini $(XRT_LIBRARIES)
	@touch $@

$(XRT)/swhen.xclbin: build/fpga/infer-6.so build/fpga/schedule-6x40.so
$(XRT)/infer.xclbin: build/fpga/infer-6.so
$(XRT)/schedule.xclbin: build/fpga/schedule-6x10.so

kernel_xml = fpga/vitis/swhen_$(firstword $(subst -, ,$(notdir $1))).xml

$(XCLBINS): fpga/shim/link.py $(wildcard fpga/vitis/*.xml) $(XRT)/.unpacked
	$(PYTHON) fpga/shim/link.py $(XRT)/xclbinutil $@ \
		$(foreach library,$(filter %.so,$^),$(call kernel_xml,$(library)) $(library))
