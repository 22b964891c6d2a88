"""GPUs that each replay a recording or a Balar trace, and share one memory system."""

import os
import sys

sys.path.insert(0, os.path.dirname(__file__))  # SST does not
import parts

parser = parts.parser(__doc__)
parser.add_argument("files", nargs="+", help="a file for each GPU")
parser.add_argument("--executable", help="the program of a cuda_calls.trace")
parser.add_argument(
    "--any-gpu", action="store_true", help="replay what was recorded on another GPU"
)
parser.add_argument("--exact", action="store_true", help="fail if an output differs")
args = parser.parse_args()
common = {"any_gpu": args.any_gpu, "exact": args.exact}

parts.gpus(
    args,
    *({"replay": f, "executable": args.executable or "", **common} for f in args.files),
)
