"""TensorFlow 1 checkpoints, whose variables have names and nothing else."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from optmigrate._errors import UsageError
from optmigrate._restore.pairing.binding import Binding, common_names, same_leaf, scopes
from optmigrate._restore.pairing.keras2_view import Chain, Variable, is_variable, leaf_name
from optmigrate._restore.transfer import fits, name_of
from optmigrate._saved.state import SavedState, Tensor

_TF1_LEAVES = {
    "W": "kernel",
    "w": "kernel",
    "weights": "kernel",
    "depthwise_weights": "kernel",
    "b": "bias",
    "biases": "bias",
}
Live = Sequence[tuple[Chain, Variable]]


def bind(saved: SavedState, live: Live, names: Mapping[str, Any]) -> Binding:
    """Pair `.../<layer>/<weight>` with that weight of the layer of that name, if only one fits.

    `names` maps a saved variable to a variable or its path, or a saved scope to a layer's name.
    """
    binding = Binding()
    by_key = {tensor.name: tensor for tensor in saved.weights}
    renamed = {}
    for old, new in names.items():
        old = old.removesuffix(":0").rstrip("/")
        if old in by_key:
            binding.pairs.append((by_key.pop(old), new if is_variable(new) else _find(live, new)))
        elif inside := [name for name in by_key if name.startswith(f"{old}/")]:
            renamed.update({name: f"{new}{name.removeprefix(old)}" for name in inside})
        else:
            raise UsageError(
                f"{saved.name} has no variable or scope `{old}`.",
                "`optmigrate inspect --tensors` lists its names.",
            )
    taken = {id(variable) for _, variable in binding.pairs}
    live = [(chain, variable) for chain, variable in live if id(variable) not in taken]
    saved_scopes = {t: scopes(renamed.get(n, n).split("/")[:-1]) for n, t in by_key.items()}
    known = common_names(
        (name for found in saved_scopes.values() for name in found),
        (name for chain, _ in live for name in scopes(chain)),
        exact=True,
    )
    inside_of: dict[str, list[Tensor]] = defaultdict(list)
    for tensor, found in saved_scopes.items():
        saved_scopes[tensor] = [known[name] for name in found if name in known]
        for name in saved_scopes[tensor] or [""]:
            inside_of[name].append(tensor)

    chosen = []
    for chain, variable in live:
        layers = [name for name in reversed(scopes(chain)) if name in inside_of]
        leaf = same_leaf(leaf_name(variable))
        candidates = [t for t in inside_of[layers[0] if layers else ""] if leaf in _leaves(t)]
        if len(chain) > 1 and not layers:
            continue
        for name in layers[1:]:
            candidates = [t for t in candidates if name in saved_scopes[t]] or candidates
        candidates = [t for t in candidates if fits(t, variable)] or candidates
        if len(candidates) == 1:
            chosen.append((candidates[0], variable))
    uses = Counter(tensor for tensor, _ in chosen)
    binding.pairs += [(tensor, variable) for tensor, variable in chosen if uses[tensor] == 1]
    return binding


def _leaves(tensor: Tensor) -> set[str]:
    leaf = same_leaf(tensor.leaf)
    return {leaf, _TF1_LEAVES.get(leaf, leaf)}


def _find(live: Live, path: str) -> Variable:
    found = [
        variable
        for chain, variable in live
        for full in [{name_of(variable), "/".join([*scopes(chain), leaf_name(variable)])}]
        if any(f"/{name}".endswith(f"/{path}") for name in full)
    ]
    if len(found) != 1:
        raise UsageError(
            f"`{path}` names {len(found)} of the model's variables.",
            "Use the end of one variable's `path`, such as `dense/kernel`.",
        )
    return found[0]
