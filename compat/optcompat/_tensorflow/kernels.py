"""TensorFlow's fused update kernels, for the rules that have one."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from optcompat._keras import optional
from optcompat._rule import AbsentRows, Rule, Tensor, Tensors, Variable
from optcompat._tensorflow.variables import is_on_mesh

_Call = tuple[str, dict[str, Any]] | None
"""A kernel's name after `ResourceApply`, and its arguments but for the variable and gradient."""


def _sgd(rule: Any, c: Tensors, s: Tensors) -> _Call:
    if not rule.slots:
        return "GradientDescent", {"alpha": c["lr_t"]}
    settings = {"lr": c["lr_t"], "momentum": c["momentum"], "use_nesterov": rule.nesterov}
    return "KerasMomentum", {"accum": s["momentum"], **settings}


def _rmsprop(rule: Any, c: Tensors, s: Tensors) -> _Call:
    if "momentum" not in s:
        return None
    arguments = {name: c[name] for name in ("rho", "momentum", "epsilon")}
    arguments |= {"lr": c["lr_t"], "ms": s["rms"], "mom": s["momentum"]}
    if "mg" in s:
        return "CenteredRMSProp", {**arguments, "mg": s["mg"]}
    return "RMSProp", arguments


def _moments(c: Tensors, s: Tensors) -> dict[str, Any]:
    betas = {"beta1": c["beta_1_t"], "beta2": c["beta_2_t"], "beta1_power": c["beta_1_power"]}
    return {**s, **betas, "lr": c["lr_t"], "epsilon": c["epsilon"]}


def _adam(rule: Any, c: Tensors, s: Tensors) -> _Call:
    name = "AdamWithAmsgrad" if "vhat" in s else "Adam"
    return name, {**_moments(c, s), "beta2_power": c["beta_2_power"]}


def _adamax(rule: Any, c: Tensors, s: Tensors) -> _Call:
    return "AdaMax", _moments(c, s)


def _adagrad(rule: Any, c: Tensors, s: Tensors) -> _Call:
    if rule.epsilon_inside_root:
        return None
    return "AdagradV2", {"accum": s["accumulator"], "lr": c["lr_t"], "epsilon": c["epsilon"]}


def _adadelta(rule: Any, c: Tensors, s: Tensors) -> _Call:
    slots = {"accum": s["accum_grad"], "accum_update": s["accum_var"]}
    return "Adadelta", {**slots, "lr": c["lr_t"], "rho": c["rho"], "epsilon": c["epsilon"]}


def _ftrl(rule: Any, c: Tensors, s: Tensors) -> _Call:
    arguments = {"accum": s["accumulator"], "linear": s["linear"], "lr": c["lr_t"]}
    arguments |= {"l1": c["l1_regularization_strength"], "l2": c["l2_with_beta"]}
    arguments["lr_power"] = c["learning_rate_power"]
    if rule.shrinks:
        return "FtrlV2", {**arguments, "l2_shrinkage": c["l2_shrinkage_regularization_strength"]}
    return "Ftrl", arguments


_KERNELS: dict[str, Callable[[Any, Tensors, Tensors], _Call]] = {
    "SGD": _sgd,
    "RMSprop": _rmsprop,
    "Adam": _adam,
    "Adamax": _adamax,
    "Adagrad": _adagrad,
    "Adadelta": _adadelta,
    "Ftrl": _ftrl,
}


def run_kernel(
    rule: Rule, c: Tensors, var: Variable, slots: Tensors, grad: Tensor, indices: Tensor = None
) -> Any:
    """Run the rule's kernel and return what to wait for; return None if it has no kernel."""
    if optional.in_xla_function() or is_on_mesh(var):  # Each has only some of the kernels.
        return None
    describe = _KERNELS.get(rule.name)
    if describe is None or (indices is not None and rule.absent_rows is not AbsentRows.FROZEN):
        return None
    call = describe(rule, c, {name: slot.handle for name, slot in slots.items()})
    if call is None:
        return None
    name, arguments = call
    arguments["delta" if name == "GradientDescent" else "grad"] = grad
    if indices is None:
        kernel = getattr(tf.raw_ops, f"ResourceApply{name}")
    else:
        kernel = getattr(tf.raw_ops, f"ResourceSparseApply{name}", None)
        if kernel is None:
            return None
        arguments["indices"] = indices
    return [kernel(var=var.handle, use_locking=True, **arguments)]
