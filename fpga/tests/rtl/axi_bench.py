"""Runs inside the simulator, for test_axi.py: a kernel between cocotbext-axi's bus models."""

import logging
from collections import Counter
from random import Random
from xml.etree import ElementTree

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiRam
from fpga.sim.design import ROOT
from fpga.sim.exchanges import Model, Schedule
from fpga.sim.verilated import CONTROL, DONE, IDLE, READY, START, Outcome, encode

from swhen.dispatch.xrt.messages import WORD, Message, Op

GLOBAL_ENABLE, ENABLE, STATUS = 0x04, 0x08, 0x0C
UNTOUCHED = b"\xa5"
PAGE = 4096

# What the kernel must hold steady while it waits on each channel that it drives.
DRIVEN = {
    "m_axi_gmem_ar": ["addr", "len"],
    "m_axi_gmem_aw": ["addr", "len"],
    "m_axi_gmem_w": ["data", "last"],
    "s_axi_control_r": ["data"],
    "s_axi_control_b": ["resp"],
}

bench_test = cocotb.test(timeout_time=2, timeout_unit="ms")


def stalls(random):
    """Spells that are smooth, rough, or blocked for long enough to fill every queue."""
    while True:
        share = random.choice([0, 0, 0.2, 0.5, 0.8, 1])
        for _ in range(random.randrange(400)):
            yield random.random() < share


class Bench:
    def __init__(self, dut):
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        self.dut, self.random, self.waits, self.open_writes = dut, Random(0), Counter(), 0
        wires = dut.ap_clk, dut.ap_rst_n, False
        self.host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi_control"), *wires)
        self.memory = AxiRam(AxiBus.from_prefix(dut, "m_axi_gmem"), *wires, size=2**62)
        arguments = ElementTree.parse(ROOT / f"fpga/vitis/{dut._name}.xml").iter("arg")
        self.arguments = {
            argument.get("name"): (int(argument.get("offset"), 16), int(argument.get("size"), 16))
            for argument in sorted(arguments, key=lambda argument: argument.get("id"))
        }

    @classmethod
    async def power_on(cls, dut):
        bench = cls(dut)
        dut.ap_rst_n.value = 0
        Clock(dut.ap_clk, 4, "ns").start(start_high=False)
        await bench.reset()
        return bench

    async def reset(self):
        self.dut.ap_rst_n.value = 0
        await ClockCycles(self.dut.ap_clk, 16)
        self.dut.ap_rst_n.value = 1
        await ClockCycles(self.dut.ap_clk, 2)

    def stall(self):
        for side in self.host, self.memory:
            write, read = side.write_if, side.read_if
            writes = write.aw_channel, write.w_channel, write.b_channel
            for channel in *writes, read.ar_channel, read.r_channel:
                channel.set_pause_generator(stalls(Random(self.random.random())))
        cocotb.start_soon(self._watch())

    async def _watch(self):
        dut, held = self.dut, {}
        channels = {
            name: [dut[name + signal] for signal in ("valid", "ready", *payload)]
            for name, payload in DRIVEN.items()
        }
        while True:
            await RisingEdge(dut.ap_clk)
            for name, (valid, ready, *payload) in channels.items():
                offer = [signal.value for signal in payload] if valid.value else None
                assert held.pop(name, offer) == offer, f"{name} changed while it waited"
                if offer and not ready.value:
                    held[name] = offer
                    self.waits[name] += 1
                elif offer and name == "m_axi_gmem_aw":
                    self.open_writes += 1
            self.open_writes -= bool(dut.m_axi_gmem_bvalid.value and dut.m_axi_gmem_bready.value)
            assert dut.m_axi_gmem_rready.value, "the kernel asked for more than it has room for"

    async def start(self, commands, reply_words):
        """Both buffers lie above 4 GiB, and start a little before the end of a page."""
        source, target = (
            self.random.randrange(2**30, 2**49) * PAGE - self.random.randint(1, 40) * WORD
            for _ in range(2)
        )
        self.memory.write(source, commands)
        self.memory.write(target - PAGE, UNTOUCHED * (reply_words * WORD + 2 * PAGE))
        values = source, target, len(commands) // WORD, reply_words
        for (offset, size), value in zip(self.arguments.values(), values, strict=True):
            await self.host.write(offset, value.to_bytes(size, "little"))
        await self.host.write_dword(CONTROL, START)
        return target

    async def converse(self, exchanges):
        commands = encode(command for command, _ in exchanges)
        expected = encode(reply for _, replies in exchanges for reply in replies)
        size = len(expected) + 2 * WORD
        target = await self.start(commands, size // WORD + self.random.randrange(2))
        while not await self.host.read_dword(CONTROL) & DONE:
            await ClockCycles(self.dut.ap_clk, self.random.randrange(1, 30))
        assert self.open_writes == 0, "done came before the memory's acknowledgement"
        outcome = Outcome.of(commands, self.memory.read(target, size))
        assert (outcome.replies, outcome.faults, outcome.intact) == (expected, 0, True)
        for start in target - PAGE, target + size:
            assert self.memory.read(start, PAGE) == UNTOUCHED * PAGE
        return outcome

    def workload(self, jobs):
        if self.dut._name == "swhen_schedule":
            return list(Schedule(6, 10, 40_501).at_random(self.random, jobs))
        model = Model(self.random, 6, 5, 2)
        return [*model.trees(), model.swap(), *(model.predict() for _ in range(2 * jobs))]


@bench_test
async def replies_are_right_under_stalls(dut):
    bench = await Bench.power_on(dut)
    bench.stall()
    exchanges = bench.workload(jobs=200)
    cuts = sorted(bench.random.sample(range(len(exchanges)), 4))
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        await bench.converse(exchanges[start:end])
    assert bench.waits.keys() == DRIVEN.keys(), "some channel was never made to wait"


@bench_test
async def arguments_read_back_byte_by_byte(dut):
    bench = await Bench.power_on(dut)
    assert list(bench.arguments) == ["commands", "replies", "command_words", "reply_words"]
    places = [offset + at for offset, size in bench.arguments.values() for at in range(size)]
    expected = bytearray(0x40)
    expected[CONTROL] = IDLE
    for place in bench.random.sample(range(0x10, 0x40), 0x30):
        await bench.host.write_byte(place, value := bench.random.randint(1, 255))
        expected[place] = value if place in places else 0
    assert (await bench.host.read(0, 0x40)).data == expected


@bench_test
async def done_is_cleared_by_reading_and_interrupts_by_toggling(dut):
    bench = await Bench.power_on(dut)
    for everything, on_done in (0, 1), (1, 0), (1, 1):
        await bench.host.write_dwords(GLOBAL_ENABLE, [everything, on_done])
        await bench.start(bytes(WORD) * 20, 99)
        assert await bench.host.read_dword(CONTROL) == START
        assert not dut.interrupt.value
        await ClockCycles(dut.ap_clk, 400)
        assert dut.interrupt.value == everything & on_done
        assert await bench.host.read_dword(CONTROL) == DONE | IDLE | READY
        assert await bench.host.read_dword(CONTROL) == IDLE
        assert await bench.host.read_dword(STATUS) == on_done
        await bench.host.write_dword(STATUS, on_done)
        assert await bench.host.read_dword(STATUS) == 0
        assert not dut.interrupt.value


@bench_test
async def a_reset_in_mid_launch_leaves_a_fresh_kernel(dut):
    bench = await Bench.power_on(dut)
    exchanges = bench.workload(jobs=20)[-60:]
    job = exchanges[-1][0] if dut._name == "swhen_infer" else Message(Op.LIST)
    for cycles in 5, 70, 300:
        await bench.start(encode(command for command, _ in exchanges), 999)
        await ClockCycles(dut.ap_clk, cycles)
        await bench.reset()
        assert await bench.host.read_dword(CONTROL) == IDLE
        outcome = await bench.converse([(job, [Message(Op.REFUSED, 4, job.value)])])
        assert outcome.launches == 1
