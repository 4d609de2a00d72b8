// An AXI4 slave over the caller's buffers. It moves a word a cycle each way, after a fixed latency.
#ifndef SWHEN_SIM_MEMORY_H
#define SWHEN_SIM_MEMORY_H

#include <cstdint>
#include <cstring>
#include <deque>
#include <map>

#include "Vkernel.h"

class Memory {
public:
    void map(uint64_t address, void *bytes, uint64_t size) {
        buffers[address] = {static_cast<char *>(bytes), size};
    }

    void unmap(uint64_t address) { buffers.erase(address); }

    // Takes what moves on the coming clock edge.
    void sample(const Vkernel &top) {
        now++;
        if (top.m_axi_gmem_rvalid && top.m_axi_gmem_rready && reads.front().step())
            reads.pop_front();
        if (top.m_axi_gmem_bvalid && top.m_axi_gmem_bready) responses.pop_front();
        if (top.m_axi_gmem_wvalid && top.m_axi_gmem_wready) write(top.m_axi_gmem_wdata);
        if (top.m_axi_gmem_arvalid)
            reads.push_back({top.m_axi_gmem_araddr, top.m_axi_gmem_arlen + 1, now + LATENCY});
        if (top.m_axi_gmem_awvalid)
            writes.push_back({top.m_axi_gmem_awaddr, top.m_axi_gmem_awlen + 1});
    }

    // Sets the kernel's inputs for the cycle after the edge.
    void drive(Vkernel &top) const {
        top.m_axi_gmem_arready = top.m_axi_gmem_awready = 1;
        top.m_axi_gmem_rid = top.m_axi_gmem_bid = 0;
        top.m_axi_gmem_wready = !writes.empty();
        if ((top.m_axi_gmem_bvalid = is_due(responses)))
            top.m_axi_gmem_bresp = responses.front().failed ? DECODE_ERROR : OKAY;
        if ((top.m_axi_gmem_rvalid = is_due(reads))) {
            const char *word = find(reads.front().address);
            top.m_axi_gmem_rdata = 0;
            if (word) std::memcpy(&top.m_axi_gmem_rdata, word, WORD);
            top.m_axi_gmem_rresp = word ? OKAY : DECODE_ERROR;
            top.m_axi_gmem_rlast = reads.front().beats == 1;
        }
    }

private:
    static constexpr uint64_t WORD = 8;
    static constexpr uint64_t LATENCY = 64;  // Cycles. An assumption, not a card's measured figure.
    static constexpr uint8_t OKAY = 0, DECODE_ERROR = 3;

    struct Buffer {
        char *bytes;
        uint64_t size;
    };

    struct Burst {
        uint64_t address;
        int beats;
        uint64_t due = 0;
        bool failed = false;

        // Moves to the next word. True if there is none.
        bool step() {
            address += WORD;
            return --beats == 0;
        }
    };

    bool is_due(const std::deque<Burst> &bursts) const {
        return !bursts.empty() && bursts.front().due <= now;
    }

    char *find(uint64_t address) const {
        auto after = buffers.upper_bound(address);
        if (after == buffers.begin()) return nullptr;
        const auto &[start, buffer] = *--after;
        const bool inside = buffer.size >= WORD && address - start <= buffer.size - WORD;
        return inside ? buffer.bytes + (address - start) : nullptr;
    }

    void write(uint64_t data) {
        Burst &burst = writes.front();
        if (char *word = find(burst.address)) std::memcpy(word, &data, WORD);
        else burst.failed = true;
        if (burst.step()) {
            burst.due = now + LATENCY;
            responses.push_back(burst);
            writes.pop_front();
        }
    }

    std::map<uint64_t, Buffer> buffers;
    std::deque<Burst> reads, writes, responses;
    uint64_t now = 0;
};

#endif
