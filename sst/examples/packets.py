"""A GPU whose work comes from a CPU, as Balar's memory-mapped packets."""

import os
import sys

sys.path.insert(0, os.path.dirname(__file__))  # SST does not
import parts

parser = parts.parser(__doc__)
parser.add_argument("--count", type=int, default=4096, help="the length of the vectors")
args = parser.parse_args()

WINDOW = 256 << 20  # just above the CPU's memory

(gpu,) = parts.gpus(args, {"base_addr": WINDOW, "executable": parts.ADD_PTX})
cpu = parts.component(
    "cpu", "heddle.ExampleCPU", ptx=parts.ADD_PTX, count=args.count, gpu_addr=WINDOW
)

host = parts.Memory("host", WINDOW, args, line=64, backing="malloc")
host.connect(cpu, "memory")
host.connect(gpu, "host_memory")
parts.link(
    host.bus,
    "lowlink1",
    gpu.setSubComponent("mmio_iface", "memHierarchy.standardInterface"),
    "lowlink",
)
