import compileall
import gc
import os
import signal
from pathlib import Path

from hypothesis import HealthCheck, settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The tensors are tiny, and the tests' own processes fill the cores.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "-1")

# A shell starts a background job with SIGINT ignored, which every process of a test would inherit.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# TensorFlow's modules and graphs are millions of objects, which the collector would walk often.
gc.set_threshold(50_000, 20, 50)


def pytest_sessionstart():
    """Hundreds of processes import the source, and not all of them may write bytecode."""
    for source in ("compat", "migrate"):
        compileall.compile_dir(Path(__file__).parents[1] / source, quiet=2)


def pytest_collection_finish():
    gc.freeze()
