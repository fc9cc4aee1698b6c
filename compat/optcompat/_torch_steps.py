"""The most used rules as torch's in-place operations, on many tensors at a time.

Each computes what its `Rule` does, in another order of rounding.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from optcompat._rule import Rule

Tensors = list[torch.Tensor]
Slots = Mapping[str, Tensors]
Numbers = Mapping[str, float]
_Step = Callable[[Any, Numbers, Tensors, Tensors, Slots], None]

_ELEMENTS_AT_ONCE = {"cpu": 1 << 18}
"""A CPU keeps this much of each array in its cache from one operation to the next."""
_ELEMENTS_ELSEWHERE = 1 << 25
"""On an accelerator, the limit is only for the memory of the intermediate results."""


def _adam(rule: Rule, c: Numbers, w: Tensors, g: Tensors, s: Slots) -> None:
    """At a count this large torch corrects no bias, and `lr` holds that correction."""
    counts = [torch.tensor(1e30, device=w[0].device)] * len(w)
    torch._fused_adam_(
        *(w, g, s["m"], s["v"], s.get("vhat", []), counts),
        lr=c["lr"],
        beta1=c["beta_1_t"],
        beta2=c["beta_2_t"],
        weight_decay=0.0,
        eps=c["epsilon"],
        amsgrad="vhat" in s,
        maximize=False,
    )


def _sgd(rule: Any, c: Numbers, w: Tensors, g: Tensors, s: Slots) -> None:
    if not s:
        torch._foreach_add_(w, g, alpha=-c["lr_t"])
        return
    if _is_fused(rule) and c["momentum"]:
        # torch adds (1 - dampening) * g to the momentum, and takes lr times that off the weights.
        torch._fused_sgd_(
            *(w, g, s["momentum"]),
            weight_decay=0.0,
            momentum=c["momentum"],
            lr=-1.0,
            dampening=1 + c["lr_t"],
            nesterov=False,
            maximize=False,
            is_first_step=False,
        )
        return
    torch._foreach_mul_(s["momentum"], c["momentum"])
    torch._foreach_add_(s["momentum"], g, alpha=-c["lr_t"])
    steps = s["momentum"]
    if rule.nesterov:  # In one sum, since each addition to a weight loses a small step's digits.
        steps = list(torch._foreach_mul(steps, c["momentum"]))
        torch._foreach_add_(steps, g, alpha=-c["lr_t"])
    torch._foreach_add_(w, steps)


def _is_fused(rule: Rule) -> bool:
    """Whether one kernel makes the whole step, so that nothing is gained by cutting tensors."""
    return rule.name == "Adam" or (rule.name == "SGD" and not getattr(rule, "nesterov", False))


def _average_squares(slot: Tensors, g: Tensors, kept: float, added: float) -> None:
    torch._foreach_mul_(slot, kept)
    torch._foreach_addcmul_(slot, g, g, value=added)


def _rmsprop(rule: Any, c: Numbers, w: Tensors, g: Tensors, s: Slots) -> None:
    _average_squares(s["rms"], g, c["rho"], c["one_minus_rho"])
    spread: Sequence[torch.Tensor] = s["rms"]
    if "mg" in s:
        torch._foreach_lerp_(s["mg"], g, c["one_minus_rho"])
        spread = torch._foreach_addcmul(s["rms"], s["mg"], s["mg"], value=-1)
    if rule.epsilon_inside_root:
        roots = list(torch._foreach_add(list(spread), c["epsilon"]))
        torch._foreach_sqrt_(roots)
    else:
        roots = list(torch._foreach_sqrt(list(spread)))
        torch._foreach_add_(roots, c["epsilon"])
    if "momentum" in s:
        torch._foreach_mul_(s["momentum"], c["momentum"])
        torch._foreach_addcdiv_(s["momentum"], g, roots, value=c["lr_t"])
        torch._foreach_sub_(w, s["momentum"])
    else:
        torch._foreach_addcdiv_(w, g, roots, value=-c["lr_t"])


def _nadam(rule: Rule, c: Numbers, w: Tensors, g: Tensors, s: Slots) -> None:
    torch._foreach_lerp_(s["m"], g, c["one_minus_beta_1_t"])
    _average_squares(s["v"], g, c["beta_2_t"], c["one_minus_beta_2_t"])
    root = c["v_correction"] ** 0.5
    roots = list(torch._foreach_sqrt(s["v"]))
    torch._foreach_add_(roots, c["epsilon"] / root)
    for tensors, share in ((g, "gradient_share"), (s["m"], "momentum_share")):
        torch._foreach_addcdiv_(w, tensors, roots, value=-c["lr_t"] * c[share] / root)


STEPS: Mapping[str, _Step] = {
    "AdamRule": _adam,
    "NadamRule": _nadam,
    "RMSpropRule": _rmsprop,
    "SGDRule": _sgd,
}
"""By the name of the rule's class, since a subclass has other maths."""


def step(rule: Rule, c: Mapping[str, Any], rows: Sequence[Tensors]) -> None:
    """Each row has a variable's weights, gradient and slots: contiguous, and on one device."""
    numbers = {name: float(value) for name, value in c.items()}
    function = STEPS[type(rule).__name__]
    at_once = _ELEMENTS_AT_ONCE.get(rows[0][0].device.type, _ELEMENTS_ELSEWHERE)
    for part in [rows] if _is_fused(rule) else _parts(rows, at_once):
        w, g, *slots = map(list, zip(*part, strict=True))
        function(rule, numbers, w, g, dict(zip(rule.slots, slots, strict=True)))


def _parts(rows: Sequence[Tensors], at_once: int) -> Iterator[list[Sequence[torch.Tensor]]]:
    """Large tensors are cut into views, and small ones go together."""
    part: list[Sequence[torch.Tensor]] = []
    size = 0
    for row in rows:
        for piece in zip(*(tensor.view(-1).split(at_once) for tensor in row), strict=True):
            part.append(piece)
            if (size := size + piece[0].numel()) >= at_once:
                yield part
                part, size = [], 0
    if part:
        yield part
