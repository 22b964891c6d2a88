"""What the example systems share: GPUs, and caches and DRAM from memHierarchy."""

import argparse
import itertools
from pathlib import Path

import sst

ADD_PTX = str(Path(__file__).resolve().with_name("add.ptx"))
CLOCK = "1500MHz"
GPU_MEMORY = 256 << 20  # the addresses that each GPU gets
_numbers = itertools.count()


def parser(description):
    """Returns a parser of the options that every example has."""
    p = argparse.ArgumentParser(description=description)
    p.add_argument("--gpu", default="v100")
    p.add_argument("--sms", type=int, default=4)
    p.add_argument("--attach", choices=["sm", "l2", "none"], default="sm")
    p.add_argument("--dram", default="45ns", help="the access time")
    p.add_argument("--rate", type=int, default=2, help="DRAM's requests a cycle")
    p.add_argument("--out", help="a folder for each GPU's results")
    return p


def link(a, a_port, b, b_port, latency="300ps"):
    sst.Link(f"link{next(_numbers)}").connect(
        (a, a_port, latency), (b, b_port, latency)
    )


def component(name, kind, **params):
    c = sst.Component(name, kind)
    c.addParams(params)
    return c


def cache(name, size, latency, line, **params):
    return component(
        name,
        "memHierarchy.Cache",
        cache_frequency=CLOCK,
        cache_size=size,
        cache_line_size=line,
        associativity=16,
        access_latency_cycles=latency,
        **params,
    )


class Memory:
    """A bus, then an L2 unless there is to be none, then DRAM."""

    def __init__(self, name, size, args, line=32, l2="1MiB", backing="none"):
        self.name, self.line, self.ports = name, line, itertools.count()
        self.bus = component(
            f"{name}.bus", "memHierarchy.Bus", bus_frequency=CLOCK, drain_bus=True
        )
        dram = component(
            f"{name}.dram",
            "memHierarchy.MemController",
            clock=CLOCK,
            backing=backing,
            addr_range_end=size - 1,
        )
        dram.setSubComponent("backend", "memHierarchy.simpleMem").addParams(
            {
                "access_time": args.dram,
                "mem_size": f"{size}B",
                "max_requests_per_cycle": args.rate,
            }
        )
        if l2:
            shared = cache(
                f"{name}.l2",
                l2,
                100,
                line,
                mshr_latency_cycles=2,
                addr_range_end=size - 1,
            )
            link(self.bus, "lowlink0", shared, "highlink")
            link(shared, "lowlink", dram, "highlink")
        else:
            link(self.bus, "lowlink0", dram, "highlink")

    def connect(self, owner, slot, index=0, l1="64KiB"):
        """Fills a slot with a way to this memory, through an L1 if it has a size."""
        above = owner.setSubComponent(slot, "memHierarchy.standardInterface", index)
        port = next(self.ports)
        if l1:
            private = cache(f"{self.name}.l1_{port}", l1, 28, self.line, L1=True)
            link(above, "lowlink", private, "highlink")
            above = private
        link(above, "lowlink", self.bus, f"highlink{port}")


def gpus(args, *work):
    """Returns a GPU for each set of parameters, all on one memory system."""
    if args.attach != "none":
        memory = Memory(
            "gpus",
            len(work) * GPU_MEMORY,
            args,
            l2="1MiB" if args.attach == "sm" else None,
        )
    made = []
    for i, params in enumerate(work):
        gpu = component(
            f"gpu{i}",
            "heddle.GPU",
            gpu=args.gpu,
            set=[f"sm.count={args.sms}"],
            **params,
        )
        if args.out:
            gpu.addParam("out", f"{args.out}/gpu{i}")
        if args.attach != "none":
            gpu.addParams(
                {
                    "attach": args.attach,
                    "memory_base": i * GPU_MEMORY,
                    "memory_size": GPU_MEMORY,
                }
            )
        if args.attach == "sm":
            for sm in range(args.sms):
                memory.connect(gpu, "memory", sm)
        elif args.attach == "l2":
            memory.connect(gpu, "memory", l1=None)
        gpu.enableAllStatistics()
        made.append(gpu)
    sst.setStatisticLoadLevel(1)
    sst.setStatisticOutput("sst.statOutputConsole")
    return made
