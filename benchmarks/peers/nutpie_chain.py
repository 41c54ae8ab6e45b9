"""One nutpie chain on DIRECTORY's stan.so, data.json and init.json. It writes draws-0.csv there.

python nutpie_chain.py DIRECTORY WARMUP DRAWS SEED
"""

import ctypes
import json
import sys
import time
from pathlib import Path

import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

directory, (warmup_count, draw_count, seed) = Path(sys.argv[1]), map(int, sys.argv[2:])
array_type = np.ctypeslib.ndpointer(float, flags="C")
stan = ctypes.CDLL(str(directory / "stan.so"))
stan.get_header.restype, stan.compute_log_density.restype = ctypes.c_char_p, ctypes.c_double
stan.unconstrain_point.argtypes = [ctypes.c_char_p, array_type]
stan.constrain_point.argtypes = stan.compute_log_density.argtypes = [array_type, array_type]
initial_point = np.empty(stan.load_data(bytes(directory / "data.json")))
stan.unconstrain_point(bytes(directory / "init.json"), initial_point)


def compute_log_density(point):
    gradient = np.empty(len(point))
    return stan.compute_log_density(point, gradient), gradient


def record_draw(point):
    timestamps.append(time.process_time())
    return {"unconstrained": point.copy()}


program = from_pyfunc(
    len(initial_point),
    lambda: compute_log_density,
    lambda *_: record_draw,
    *([np.dtype(float)], [initial_point.shape], ["unconstrained"]),
    make_initial_point_fn=lambda _: initial_point,
)
timestamps = [time.process_time()]
trace = nutpie.sample(
    program, tune=warmup_count, draws=draw_count, chains=1, seed=seed, progress_bar=False
)
header = stan.get_header().decode().rstrip(",")
table = np.empty((draw_count, header.count(",") + 1))
for point, row in zip(trace.posterior["unconstrained"].to_numpy()[0], table, strict=True):
    stan.constrain_point(np.ascontiguousarray(point), row)
np.savetxt(directory / "draws-0.csv", table, delimiter=",", header=header, comments="")
warmup_end = timestamps[-draw_count - 1]
print(json.dumps({"setup": warmup_end - timestamps[0], "sampling": timestamps[-1] - warmup_end}))
