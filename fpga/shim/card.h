// A simulated card: Verilated kernels, and the memory that they share. It knows nothing of XRT.
#ifndef SWHEN_SHIM_CARD_H
#define SWHEN_SHIM_CARD_H

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kernel.h"

namespace swhen {

// What goes wrong from now on: the word in the file that $SIMULATED_FAULT names, if there is one.
enum class Fault {
    none,
    hang,    // No launch ends.
    error,   // Each launch ends in an error.
    crash,   // The process is killed.
    reset,   // The kernel is reset before each launch.
    stale,   // Nothing is copied back to the host.
    flip,    // One bit changes on the way to the host.
    shuffle, // Two words change places on the way to the card, which no sum can show.
};
Fault current_fault();

// One build of a kernel, loaded from its library.
class Kernel {
public:
    explicit Kernel(const std::string &library);
    void reset();
    void map(uint64_t address, std::vector<char> &bytes);
    void unmap(uint64_t address);
    // `registers` is an image of the control port from offset 0, as XRT makes it.
    void start(const uint32_t *registers, size_t count);
    // The clock runs only in here. False if the kernel is not done after some thousand cycles.
    bool run();

private:
    template <typename Function> Function *find(const char *name) const;

    void *library_;
    std::shared_ptr<kernel> kernel_;
    std::map<uint64_t, std::vector<char> *> mapped_;
};

class Card {
public:
    // One library for each compute unit, in their order.
    void program(const std::vector<std::string> &libraries);
    Kernel &unit(size_t index) { return *units_.at(index); }
    // Returns the bus address.
    uint64_t map(std::vector<char> &bytes);
    void unmap(uint64_t address);

private:
    std::vector<std::unique_ptr<Kernel>> units_;
    uint64_t next_address_ = 0x4'0000'0000; // Beyond 32 bits, so that a lost upper half shows.
};

} // namespace swhen

#endif
