"""stopwatch.py RECORD COMMAND...: run a command, and write its cost to the file RECORD.

A child inherits its parent's peak memory, so the parent has to be as small as this script.
"""

import json
import resource
import subprocess
import sys
import time

start_time = time.perf_counter()
status = subprocess.call(sys.argv[2:])
seconds = time.perf_counter() - start_time
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
with open(sys.argv[1], "w") as file:
    json.dump(
        {"seconds": seconds, "mib": peak / 2 ** (20 if sys.platform == "darwin" else 10)}, file
    )
sys.exit(status)
