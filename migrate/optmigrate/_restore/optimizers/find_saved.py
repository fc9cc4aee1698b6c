"""Which of a file's optimizers is meant."""

from collections.abc import Sequence

from optmigrate._errors import MismatchError
from optmigrate._restore.pairing.binding import Binding
from optmigrate._saved.notes import some
from optmigrate._saved.state import SavedOptimizer, SavedState


def optimizer_for(
    saved: SavedState, binding: Binding, names: Sequence[str], *, usual: bool = True
) -> SavedOptimizer | None:
    """The one that has one of `names`, or else the one that trained the bound weights.

    In a checkpoint, whose optimizers have names, only a `usual` one falls back on the weights:
    `optimizer=` may mean the file's `adam`, but `critic_optimizer=` must be there by that name.
    """
    children = saved.root.children if saved.root else {}
    nodes = {children[name] for name in names if name in children}
    for optimizer in saved.optimizers:
        if optimizer.path in names or optimizer.node in nodes:
            return optimizer
    if not usual and any(optimizer.node for optimizer in saved.optimizers):
        return None
    bound = {tensor for tensor, _ in binding.pairs}
    fitting = [
        optimizer
        for optimizer in saved.optimizers
        if any(not bound.isdisjoint(column) for column in optimizer.slots.values())
    ] or [optimizer for optimizer in saved.optimizers if not (optimizer.slots and bound)]
    if len(fitting) > 1:
        first = fitting[0].path
        raise MismatchError(
            f"Several optimizers in {saved.name} fit the model: {some(o.path for o in fitting)}.",
            f"Say which with --object {first}, or in Python pass it as `{first}=optimizer`.",
        )
    return next(iter(fitting), None)
