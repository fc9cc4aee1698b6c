"""Runs each side that it is asked for in a fork, so that TensorFlow is imported only once."""

import gc
import json
import os
import runpy
import sys
import tempfile

import keras  # noqa: F401
import tensorflow  # noqa: F401
import tf_keras  # noqa: F401

from optmigrate._trial.isolation import launcher, plan

gc.disable()
for line in sys.stdin:
    asked = json.loads(line)
    turn, give_turn = os.pipe()
    os.write(give_turn, b"\n")
    child = os.fork()
    if not child:
        os.setsid()
        os.chdir(asked["cwd"])
        os.environ.update(asked["env"])
        log = os.open(asked["log"], os.O_WRONLY | os.O_CREAT)
        for source, descriptor in ((turn, 0), (log, 1), (log, 2)):
            os.dup2(source, descriptor)
        os.close(give_turn)
        launcher.isolate(plan.Plan.read(asked["plan"]))
        tempfile.tempdir = None
        sys.argv = asked["argv"]
        runpy.run_path(sys.argv[0], run_name="__main__")
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.close(turn)
    os.close(give_turn)
    print(status, flush=True)
os._exit(0)  # Tearing TensorFlow down takes a second.
