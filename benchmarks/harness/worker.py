"""Run the pickled call on standard input, and write its result to the JSON file named."""

import json
import pickle
import re
import resource
import sys
import warnings
from pathlib import Path


def peak_bytes() -> int:
    """The most memory that this process, or any that it started, has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    own, children = (
        resource.getrusage(who).ru_maxrss * unit
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    if sys.platform == "linux":  # where ru_maxrss starts from the parent's size
        own = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
    return max(own, children)


if __name__ == "__main__":
    # Every test part has a few ids that training lacks, and we know it.
    warnings.filterwarnings("ignore", message=".*unknown")
    result = pickle.load(sys.stdin.buffer)()
    Path(sys.argv[1]).write_text(json.dumps({**result, "peak_bytes": peak_bytes()}))
