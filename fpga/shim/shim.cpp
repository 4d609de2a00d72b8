// XRT's driver layer for two simulated cards. XRT loads it in place of the one for PCIe, and so
// everything above, pyxrt included, runs as it would with a card. One thread at a time.
//
// An xclbin's USER_METADATA names each compute unit's Verilated library; see link.py.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>

#include "card.h"
#include "core/common/device.h"
#include "core/common/query_requests.h"
#include "core/common/system.h"
#include "xrt/detail/ert.h"

namespace swhen {
namespace {

using xrt_core::buffer_handle;
using xrt_core::cuidx_type;
using Unsupported = xrt_core::ishim::not_supported_error;

constexpr unsigned cards = 2;

// The host's copy and the card's are apart, so that a missing sync shows.
class Buffer : public buffer_handle {
public:
    // With no `memory` of the caller's, it has its own.
    Buffer(Card &card, void *memory, size_t size, uint64_t flags)
        : card_(card), flags_(flags), own_(memory ? 0 : size), device_(size, '\xA5'),
          host_(memory ? static_cast<char *>(memory) : own_.data()), address_(card.map(device_))
    {
    }
    ~Buffer() override { card_.unmap(address_); }

    void *map(map_type) override { return host_; }
    void unmap(void *) override {}
    properties get_properties() const override { return {flags_, device_.size(), address_, 0}; }

    void sync(direction way, size_t size, size_t offset) override
    {
        if (offset + size > device_.size())
            throw xrt_core::system_error(EINVAL, "a sync must stay within its buffer");
        char *host = host_ + offset, *device = device_.data() + offset;
        Fault fault = current_fault();
        if (way == direction::host2device) {
            std::memcpy(device, host, size);
            if (fault == Fault::shuffle && size >= 24)
                std::swap_ranges(device + 8, device + 16, device + 16);
        } else if (fault != Fault::stale) {
            std::memcpy(host, device, size);
            if (fault == Fault::flip && size >= 8)
                host[4] ^= 1;
        }
    }

    std::unique_ptr<xrt_core::shared_handle> share() const override { throw Unsupported(__func__); }
    void copy(const buffer_handle *, size_t, size_t, size_t) override
    {
        throw Unsupported(__func__);
    }

private:
    Card &card_;
    uint64_t flags_;
    std::vector<char> own_, device_;
    char *host_;
    uint64_t address_;
};

class Device : public xrt_core::noshim<xrt_core::device> {
public:
    explicit Device(id_type id) : noshim(id) {}

    handle_type get_device_handle() const override { return const_cast<Device *>(this); }
    bool is_userpf() const override { return true; }
    void close_device() override {}

    void load_axlf(const axlf *image) override
    {
        const auto *section = ::xclbin::get_axlf_section(image, USER_METADATA);
        if (!section)
            throw xrt_core::system_error(EINVAL, "the xclbin is not for a simulated card");
        std::vector<std::string> libraries;
        const char *text = reinterpret_cast<const char *>(image) + section->m_sectionOffset;
        std::istringstream lines({text, section->m_sectionSize});
        for (std::string line; std::getline(lines, line);)
            libraries.push_back(line);
        card_.program(libraries);
        register_axlf(image);
    }

    std::unique_ptr<buffer_handle> alloc_bo(size_t size, uint64_t flags) override
    {
        return alloc_bo(nullptr, size, flags);
    }
    std::unique_ptr<buffer_handle> alloc_bo(void *memory, size_t size, uint64_t flags) override
    {
        return std::make_unique<Buffer>(card_, memory, size, flags);
    }

    std::unique_ptr<xrt_core::hwctx_handle>
    create_hw_context(const xrt::uuid &, const xrt::hw_context::cfg_param_type &,
                      xrt::hw_context::access_mode) const override;

    // Turns XRT's start packet into writes to the kernel's control port.
    void exec_buf(buffer_handle *buffer) override
    {
        auto *packet = static_cast<ert_start_kernel_cmd *>(buffer->map({}));
        if (packet->opcode != ERT_START_CU || packet->extra_cu_masks || !packet->cu_mask)
            throw Unsupported("a packet that does not simply start a kernel");
        Kernel &kernel = card_.unit(__builtin_ctz(packet->cu_mask));
        switch (current_fault()) {
        case Fault::crash:
            std::raise(SIGKILL);
            return;
        case Fault::error:
            packet->state = ERT_CMD_STATE_ERROR;
            return;
        case Fault::hang:
            return;
        case Fault::reset:
            kernel.reset();
            break;
        default:
            break;
        }
        kernel.start(packet->data, packet->count - 1);
        launches_.emplace_back(&kernel, packet);
    }

    // Clocks the kernels until one is done, and then returns 1; or 0 when the time is up.
    int exec_wait(int milliseconds) const override
    {
        using Clock = std::chrono::steady_clock;
        auto deadline = Clock::now() + std::chrono::milliseconds(milliseconds);
        if (launches_.empty())
            std::this_thread::sleep_until(deadline);
        do {
            for (auto launch = launches_.begin(); launch != launches_.end(); ++launch) {
                if (launch->first->run()) {
                    launch->second->state = ERT_CMD_STATE_COMPLETED;
                    launches_.erase(launch);
                    return 1;
                }
            }
        } while (Clock::now() < deadline);
        return 0;
    }

private:
    const xrt_core::query::request &lookup_query(xrt_core::query::key_type key) const override
    {
        throw xrt_core::query::no_such_key(key);
    }

    Card card_;
    mutable std::vector<std::pair<Kernel *, ert_start_kernel_cmd *>> launches_;
};

class Context : public xrt_core::hwctx_handle {
public:
    explicit Context(Device &device) : device_(device) {}

    slot_id get_slotidx() const override { return 0; }
    xrt_core::hwqueue_handle *get_hw_queue() override { return nullptr; }
    void exec_buf(buffer_handle *buffer) override { device_.exec_buf(buffer); }

    cuidx_type open_cu_context(const std::string &name) override
    {
        return device_.get_cuidx(get_slotidx(), name);
    }
    void close_cu_context(cuidx_type) override {}

    std::unique_ptr<buffer_handle> alloc_bo(size_t size, uint64_t flags) override
    {
        return device_.alloc_bo(size, flags);
    }
    std::unique_ptr<buffer_handle> alloc_bo(void *memory, size_t size, uint64_t flags) override
    {
        return device_.alloc_bo(memory, size, flags);
    }

private:
    Device &device_;
};

std::unique_ptr<xrt_core::hwctx_handle>
Device::create_hw_context(const xrt::uuid &, const xrt::hw_context::cfg_param_type &,
                          xrt::hw_context::access_mode) const
{
    return std::make_unique<Context>(const_cast<Device &>(*this));
}

// XRT keeps no hold on a device, so the system owns them all.
class System : public xrt_core::system {
    using Id = xrt_core::device::id_type;
    using DevicePointer = std::shared_ptr<xrt_core::device>;

public:
    System()
    {
        for (Id id = 0; id < cards; id++)
            devices_.push_back(std::make_shared<Device>(id));
    }

    std::pair<Id, Id> get_total_devices(bool) const override { return {cards, cards}; }
    DevicePointer get_userpf_device(Id id) const override
    {
        return id < cards ? devices_[id] : nullptr;
    }
    DevicePointer get_userpf_device(xrt_core::device::handle_type, Id id) const override
    {
        return get_userpf_device(id);
    }
    DevicePointer get_mgmtpf_device(Id) const override { throw Unsupported(__func__); }

private:
    std::vector<DevicePointer> devices_;
};

// Making it registers it with XRT. It is never destroyed, as XRT's own statics may outlast ours.
[[maybe_unused]] const System *const the_system = new System;

} // namespace
} // namespace swhen
