#include "card.h"

#include <dlfcn.h>

#include <cstdlib>
#include <fstream>
#include <stdexcept>

namespace swhen {

namespace {
constexpr uint32_t control = 0x00, ap_start = 1, first_argument = 0x10;
constexpr uint64_t page = 4096, cycles_a_turn = 4096;
} // namespace

#define CALL(function) find<decltype(function)>(#function)

Fault current_fault()
{
    static const std::map<std::string, Fault> faults = {
        {"", Fault::none},       {"hang", Fault::hang},       {"error", Fault::error},
        {"crash", Fault::crash}, {"reset", Fault::reset},     {"stale", Fault::stale},
        {"flip", Fault::flip},   {"shuffle", Fault::shuffle},
    };
    std::string word;
    if (const char *path = std::getenv("SIMULATED_FAULT"))
        std::ifstream(path) >> word;
    if (!faults.count(word))
        throw std::runtime_error("the simulated card has no fault '" + word + "'");
    return faults.at(word);
}

// A library is never unloaded, since Verilator's runtime leaves handlers for the thread's exit.
Kernel::Kernel(const std::string &library)
    : library_(dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL))
{
    if (!library_)
        throw std::runtime_error(dlerror());
    reset();
}

template <typename Function> Function *Kernel::find(const char *name) const
{
    if (void *symbol = dlsym(library_, name))
        return reinterpret_cast<Function *>(symbol);
    throw std::runtime_error(dlerror());
}

void Kernel::reset()
{
    kernel_.reset();
    kernel_.reset(CALL(kernel_open)(), CALL(kernel_close));
    for (auto [address, bytes] : mapped_)
        map(address, *bytes);
}

void Kernel::map(uint64_t address, std::vector<char> &bytes)
{
    mapped_[address] = &bytes;
    CALL(kernel_map)(kernel_.get(), address, bytes.data(), bytes.size());
}

void Kernel::unmap(uint64_t address)
{
    if (mapped_.erase(address))
        CALL(kernel_unmap)(kernel_.get(), address);
}

void Kernel::start(const uint32_t *registers, size_t count)
{
    auto write = CALL(kernel_write);
    for (uint32_t offset = first_argument; offset < 4 * count; offset += 4)
        write(kernel_.get(), offset, registers[offset / 4]);
    write(kernel_.get(), control, ap_start);
}

bool Kernel::run()
{
    return CALL(kernel_wait)(kernel_.get(), cycles_a_turn);
}

void Card::program(const std::vector<std::string> &libraries)
{
    units_.clear();
    for (const auto &library : libraries)
        units_.push_back(std::make_unique<Kernel>(library));
}

uint64_t Card::map(std::vector<char> &bytes)
{
    uint64_t address = next_address_;
    next_address_ += (bytes.size() / page + 2) * page; // The gap makes an overrun a bus error.
    for (auto &unit : units_)
        unit->map(address, bytes);
    return address;
}

void Card::unmap(uint64_t address)
{
    for (auto &unit : units_)
        unit->unmap(address);
}

} // namespace swhen
