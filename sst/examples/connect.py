"""A GPU for an unmodified program: heddle run --connect SOCKET -- PROGRAM."""

import os
import sys

sys.path.insert(0, os.path.dirname(__file__))  # SST does not
import parts

parser = parts.parser(__doc__)
parser.add_argument("socket")
args = parser.parse_args()

parts.gpus(args, {"listen": args.socket})
