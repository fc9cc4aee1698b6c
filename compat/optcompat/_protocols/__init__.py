"""The ways in which a subclass can say how it updates. Each class gets the first that it uses."""

from optcompat._core.optimizer import Optimizer
from optcompat._protocols import get_updates, hooks, update_step

Optimizer._protocols += [update_step.PROTOCOL, get_updates.PROTOCOL, hooks.PROTOCOL]
