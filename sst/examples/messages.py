"""A GPU whose work comes from another component, as events on a link."""

import os
import sys

sys.path.insert(0, os.path.dirname(__file__))  # SST does not
import parts

parser = parts.parser(__doc__)
parser.add_argument("--count", type=int, default=4096, help="the length of the vectors")
args = parser.parse_args()

(gpu,) = parts.gpus(args, {})
sender = parts.component(
    "sender", "heddle.ExampleSender", ptx=parts.ADD_PTX, count=args.count
)
parts.link(sender, "gpu", gpu, "commands", "500ns")
