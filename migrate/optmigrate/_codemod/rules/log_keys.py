import ast
import re
from collections.abc import Iterator
from itertools import chain

from optcatalog.traits import Trait
from optmigrate._codemod.api.log_keys import is_log_key
from optmigrate._codemod.api.needs import EVERYTHING, LOGS
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.syntax import argument

_KEY = re.compile(r"(?:val_)?acc")
_FIELD = re.compile(r"\{(?:val_)?acc(?=[:}])")


def _keys(values: Values) -> Iterator[ast.Constant]:
    """The strings that name the accuracy in the logs, in `metrics` or in a file name's field."""
    module = values.module
    for text in filter(_KEY.fullmatch, module.strings):
        for key in module.strings[text]:
            outer = module.parents[key]
            listed = module.parents[outer] if isinstance(outer, ast.List) else outer
            if getattr(listed, "arg", None) in ("monitor", "metrics") or is_log_key(values, key):
                yield key
    for call in module.calls("ModelCheckpoint"):
        path = argument(call, 0, "filepath")
        parts = (
            part for origin in (values.origins(path) if path else ()) for part in ast.walk(origin)
        )
        for part in parts:
            is_literal = isinstance(part, ast.Constant) and not module.enclosing(
                part, ast.JoinedStr
            )
            if is_literal and isinstance(part, ast.Constant) and _FIELD.search(str(part.value)):
                yield part


def ports(values: Values) -> Iterator[ast.AST]:
    labels = (item.value for item in values.module.keywords.get("label", ()))
    return chain(_keys(values), labels)


def check(ctx: Context) -> None:
    if not ctx.era.has(Trait.SHORT_METRIC_NAMES):
        return
    keys = list(ctx.each(dict.fromkeys(_keys(ctx.values))))
    if not keys or ctx.switches.anywhere & {LOGS, EVERYTHING}:
        return
    for key in keys:
        code = ctx.module.text(key)
        is_key = _KEY.fullmatch(str(key.value))
        ctx.editor.replace(key, (_KEY if is_key else _FIELD).sub(r"\g<0>uracy", code))
        ctx.report("edit", key, "`acc` becomes `accuracy`, as the logs now have it")


RULE = RewriteRule(
    "OM306",
    "`acc` in the logs",
    """Up to Keras 2.2 the accuracy was logged as `acc`. A callback that monitors `val_acc` on Keras
    3 only warns, and then does nothing. The line of OM305 keeps the keys as they were. Where `port`
    shows that Keras 2's logs are not needed, they are renamed.""",
    before="""
    from keras.callbacks import EarlyStopping

    stop = EarlyStopping(monitor="val_acc", mode="max", patience=3)
    best = max(model.fit(x, y, nb_epoch=9, callbacks=[stop]).history["val_acc"])
    """,
    after="""
    from keras.callbacks import EarlyStopping

    stop = EarlyStopping(monitor="val_accuracy", mode="max", patience=3)
    best = max(model.fit(x, y, epochs=9, callbacks=[stop]).history["val_accuracy"])
    """,
    check=check,
    needs_keras=True,
    ports=ports,
)
