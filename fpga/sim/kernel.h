/* A Verilated kernel with a host on its control port and memory on its master port.
 *
 * Each build of a kernel is one shared library with these functions. Its clock runs only inside
 * them. One thread at a time for each kernel.
 */
#ifndef SWHEN_SIM_KERNEL_H
#define SWHEN_SIM_KERNEL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct kernel;

/* A kernel just out of reset. What reset does not reach holds random bits. */
struct kernel *kernel_open(void);
void kernel_close(struct kernel *kernel);

/* Serves `size` bytes of the caller's at a bus address. Any other address gives a bus error. */
void kernel_map(struct kernel *kernel, uint64_t address, void *bytes, uint64_t size);
void kernel_unmap(struct kernel *kernel, uint64_t address);

/* One AXI4-Lite transaction each. */
void kernel_write(struct kernel *kernel, uint32_t offset, uint32_t value);
uint32_t kernel_read(struct kernel *kernel, uint32_t offset);

/* Polls the done bit, which clears it. Returns 1 once it is set, or 0 after about `cycles`. */
int kernel_wait(struct kernel *kernel, uint64_t cycles);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
