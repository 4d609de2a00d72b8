// kernel.h over one Verilated kernel, which sim.mk builds as the class Vkernel.
#include "kernel.h"

#include <verilated.h>

#include "Vkernel.h"
#include "memory.h"

constexpr uint32_t CONTROL = 0x00, DONE = 1 << 1;
constexpr int RESET_CYCLES = 16;

struct RandomContext : VerilatedContext {
    RandomContext() {
        threads(1);
        randReset(2);
        randSeed(1);
    }
};

struct kernel {
    RandomContext context;
    Vkernel top{&context};
    Memory memory;
    uint64_t cycles = 0;

    kernel() {
        top.s_axi_control_awvalid = top.s_axi_control_wvalid = top.s_axi_control_arvalid = 0;
        top.s_axi_control_bready = top.s_axi_control_rready = 1;
        top.s_axi_control_wstrb = 0xF;
        memory.drive(top);
        top.ap_rst_n = 0;
        for (int i = 0; i < 2 * RESET_CYCLES; i++) {
            top.ap_clk = i % 2;
            top.eval();
        }
        top.ap_rst_n = 1;
        tick();
    }

    ~kernel() {
        Verilated::threadContextp(&context);
        top.final();
    }

    // No output depends on an input of the same cycle, so what the ports show now is what the edge
    // will see.
    void tick() {
        top.ap_clk = 0;
        top.eval();
        memory.sample(top);
        top.ap_clk = 1;
        top.eval();
        memory.drive(top);
        cycles++;
    }

    // Runs up to and including the edge at which `signal` is high.
    void tick_through(const CData &signal) {
        while (!signal) tick();
        tick();
    }
};

kernel *kernel_open(void) { return new kernel; }

void kernel_close(kernel *kernel) { delete kernel; }

void kernel_map(kernel *kernel, uint64_t address, void *bytes, uint64_t size) {
    kernel->memory.map(address, bytes, size);
}

void kernel_unmap(kernel *kernel, uint64_t address) { kernel->memory.unmap(address); }

void kernel_write(kernel *kernel, uint32_t offset, uint32_t value) {
    Vkernel &top = kernel->top;
    top.s_axi_control_awaddr = offset & 0xFFF;
    top.s_axi_control_wdata = value;
    top.s_axi_control_awvalid = top.s_axi_control_wvalid = 1;
    kernel->tick_through(top.s_axi_control_awready);  // The kernel takes both at once.
    top.s_axi_control_awvalid = top.s_axi_control_wvalid = 0;
    kernel->tick_through(top.s_axi_control_bvalid);
}

uint32_t kernel_read(kernel *kernel, uint32_t offset) {
    Vkernel &top = kernel->top;
    top.s_axi_control_araddr = offset & 0xFFF;
    top.s_axi_control_arvalid = 1;
    kernel->tick_through(top.s_axi_control_arready);
    top.s_axi_control_arvalid = 0;
    while (!top.s_axi_control_rvalid) kernel->tick();
    const uint32_t value = top.s_axi_control_rdata;
    kernel->tick();
    return value;
}

int kernel_wait(kernel *kernel, uint64_t cycles) {
    const uint64_t start = kernel->cycles;
    do {
        if (kernel_read(kernel, CONTROL) & DONE) return 1;
    } while (kernel->cycles - start < cycles);
    return 0;
}
