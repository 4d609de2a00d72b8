# Bitstreams for the Alveo U55C. They need Vitis, through which these files have never been run.
#
#   make -C fpga/vitis one-card     swhen.xclbin, with both kernels
#   make -C fpga/vitis two-cards    infer.xclbin and schedule.xclbin

MACHINES ?= 6
DEPTH ?= 40
MHZ ?= 300
PLATFORM ?= xilinx_u55c_gen3x16_xdma_3_202210_1
OUT ?= ../../build/fpga/u55c-$(MACHINES)x$(DEPTH)-$(MHZ)mhz

PARAMETERS_infer := MACHINES=$(MACHINES)
PARAMETERS_schedule := MACHINES=$(MACHINES) DEPTH=$(DEPTH)

LINK = v++ --link --target hw --platform $(PLATFORM) --kernel_frequency $(MHZ) \
	--temp_dir $(basename $@)-link --log_dir $(basename $@)-link --report_dir $(basename $@)-link \
	$(addprefix --config ,$(filter %.cfg,$^)) --output $@ $(filter %.xo,$^)

.PHONY: one-card two-cards
.SECONDARY:

one-card: $(OUT)/swhen.xclbin
two-cards: $(OUT)/infer.xclbin $(OUT)/schedule.xclbin

$(OUT)/%.xo: swhen_%.xml package.tcl $(wildcard ../rtl/*/*)
	mkdir -p $(OUT)
	vivado -mode batch -nojournal -log $(OUT)/$*.log -source package.tcl -tclargs $* $@ $(PARAMETERS_$*)

$(OUT)/swhen.xclbin: $(OUT)/infer.xo $(OUT)/schedule.xo infer.cfg schedule.cfg
	$(LINK)

$(OUT)/%.xclbin: $(OUT)/%.xo %.cfg
	$(LINK)
