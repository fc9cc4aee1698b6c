"""The parity tests, the resume of converted files and bench_backends, on JAX's and torch's GPU."""

import importlib.util
import os
import subprocess
import sys

# The tests hide the GPUs unless this is set. TF32 would keep only three digits of a product.
env = {"CUDA_VISIBLE_DEVICES": "0", **os.environ, "NVIDIA_TF32_OVERRIDE": "0"}
env |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
tests = [sys.executable, "-m", "pytest", "-q", "tests/compat/test_backends.py"]
status = subprocess.call(tests, env=env)
for backend in filter(importlib.util.find_spec, ("jax", "torch")):
    bench = [sys.executable, "-m", "tests.benchmarks.bench_backends"]
    status |= subprocess.call(bench, env=env | {"KERAS_BACKEND": backend})
sys.exit(status)
