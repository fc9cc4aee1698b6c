"""One call's arguments, put into Keras 3's terms by the catalog's rows and the two signatures."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from optcatalog.api.rows import Replaced
from optcatalog.eras import Era
from optmigrate._codemod.api.callees import Callee, callee_of
from optmigrate._codemod.api.ports import Port, supplied_by_behaviours
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Removal
from optmigrate._codemod.source.calls import CallEdit
from optmigrate._codemod.source.syntax import has_stars, keyword, last_name

_DEEPEST_FORMULA = 6
_SHAPE = re.compile("shape|^tuple$", re.I)


@dataclass
class Translation:
    edit: CallEdit = field(default_factory=CallEdit)
    remarks: list[str] = field(default_factory=list)
    problems: list[tuple[str, str]] = field(default_factory=list)
    """What needs a person, each with the way out."""
    unused: list[ast.expr] = field(default_factory=list)
    """The arguments that the edit removes without a trace."""
    at_run_time: str = ""
    """Why the arguments can be translated only when the program runs."""


def is_unchanged(call: ast.Call, callee: Callee) -> bool:
    """A quick test for the usual call, in which `translate` would find nothing."""
    keywords = {item.arg for item in call.keywords if item.arg}
    positional = callee.order[: len(call.args)]
    now = callee.new.positional if callee.new else ()
    return (
        not callee.defaults
        and not (callee.rows[0].if_name_first or callee.rows[0].unless_given)
        and positional == now[: len(call.args)]
        and ast.Starred not in map(type, call.args)
        and keywords <= callee.new_keywords
        and keywords.isdisjoint(positional)
        and callee.changed.isdisjoint((*positional, *keywords))
    )


def translate(values: Values, call: ast.Call, callee: Callee, era: Era) -> Translation:
    result, given = Translation(), {}
    arguments = list(_given(call, callee, result))
    done = _plain_forms(values, {old: node for old, node, _ in arguments}, callee, result)
    for old, node, must_be_named in arguments:
        name = _new_name(old, callee)
        if node in done:
            pass
        elif name in given:
            result.problems.append((f"`{name}` is given twice, once as `{old}`", "Keep one."))
        elif any(old in row.for_helper for row in callee.rows):
            result.at_run_time = f"`{callee.name}` is given `{old}`"
        elif not _drop(values, node, name, callee, result):
            is_keyword = node not in call.args
            if (is_keyword or must_be_named) and not _is_accepted(name, callee, era):
                remedy = "Remove it, and get its effect in another way if you need that."
                result.problems.append((f"Keras 3's `{callee.name}` has no `{name}`", remedy))
            elif name != old if is_keyword else must_be_named:
                result.edit.keywords[node] = name
                moved = f"`{name}` is named, since its position has changed"
                result.remarks.append(f"`{old}` becomes `{name}`" if is_keyword else moved)
            _translate_value(values, node, name, callee, result)
            if any(name in row.as_tuple for row in callee.rows):
                _make_a_tuple(values, node, name, era, result)
            elif any(name in row.as_int for row in callee.rows) and _may_be_no_int(values, node):
                result.edit.templates[node] = "int({})"
                result.remarks.append(f"`{name}` has to be an int")
        given[name] = node
    missing = {name: value for name, value in callee.defaults.items() if name not in given}
    if missing and has_stars(call):
        result.at_run_time = f"the default of `{min(missing)}` has changed"
    result.edit.added += [f"{name}={value!r}" for name, value in missing.items()]
    result.remarks += [f"`{name}={value!r}` was the default" for name, value in missing.items()]
    return result


def _drop(values: Values, node: ast.expr, name: str, callee: Callee, result: Translation) -> bool:
    """See to an argument if a row says that it is gone."""
    way_out = next((row.refused[name] for row in callee.rows if name in row.refused), None)
    if way_out is None and not any(name in row.dropped for row in callee.rows):
        return False
    known, value = values.constant(node)
    for row in callee.rows if known else ():
        value = row.values.get(name, {}).get(value, value)
    if way_out is None or (known and (value is None or value is False)):
        result.edit.dropped.add(node)
        result.unused.append(node)
        result.remarks.append(
            Removal(f"`{name}` is removed, since it had no effect on the results")
        )
    else:
        result.problems.append((f"Keras 3's `{callee.name}` has no `{name}`", way_out))
    return True


def _plain_forms(
    values: Values, given: Mapping[str, ast.expr], callee: Callee, result: Translation
) -> set[ast.expr]:
    """Edit the usual arguments for which the rows have only a helper, and return them."""
    helped = {name for row in callee.rows for name in row.for_helper if name in given}
    edit, code = result.edit, values.module.text
    for name, stronger in callee.rows[0].overridden.items():
        if name in given and isinstance(given.get(stronger), ast.Tuple | ast.List):
            edit.dropped.add(given[name])
            result.remarks.append(Removal(f"`{name}` is removed, since `{stronger}` overrode it"))
            return {given[name]}
    rows = given.get("kernel_size")
    if "nb_col" in helped and rows and (columns := given["nb_col"]):
        if not all(isinstance(values.constant(side)[1], int) for side in (rows, columns)):
            return set()
        edit.templates[rows] = f"({{}}, {code(columns)})"
        edit.dropped.add(columns)
        result.remarks.append("the kernel's two sides become one tuple")
        return {columns}
    sides = [name for name in ("input_length", "input_dim") if name in helped]
    if not sides or not given.keys().isdisjoint({"input_shape", "batch_input_shape"}):
        return set()
    if callee.name == "Embedding":
        length = given["input_length"]
        if any(isinstance(origin, ast.Tuple | ast.List) for origin in values.origins(length)):
            return set()
        edit.keywords[length], edit.templates[length] = "input_shape", "({},)"
    elif "input_dim" in sides and isinstance(given[sides[0]], ast.Name | ast.Constant):
        length = given["input_length"] if len(sides) > 1 else ast.Constant(None)
        edit.keywords[given["input_dim"]] = "input_shape"
        edit.templates[given["input_dim"]] = f"({ast.unparse(length)}, {{}})"
        edit.dropped.update(given[name] for name in sides[:-1])
    else:
        return set()
    result.remarks.append(f"`{'` and `'.join(sides)}` becomes `input_shape`")
    return {given[name] for name in sides}


def _new_name(old: str, callee: Callee) -> str:
    name = old
    for row in callee.rows:
        name = row.renamed.get(name, name)
    # The first parameter is the same thing under any name, as in `to_categorical(y)` and `(x)`.
    first = callee.new.positional[:1] if callee.new else ()
    is_first = callee.order[:1] == (name,) and name not in callee.new_keywords
    return first[0] if is_first and first and first[0] not in callee.old_keywords else name


def _given(
    call: ast.Call, callee: Callee, result: Translation
) -> Iterator[tuple[str, ast.expr, bool]]:
    """Each argument under its old name, and whether it cannot stay in its position."""
    now, shifted = callee.new.positional if callee.new else (), False
    for index, (old, node) in enumerate(zip(_order(call, callee), call.args, strict=False)):
        if isinstance(node, ast.Starred):
            if now and _differs(callee, now):
                result.at_run_time = f"the order of `{callee.name}`'s arguments has changed"
            break
        name, here = _new_name(old, callee), now[index : index + 1]
        is_gone = any(name in (*row.dropped, *row.refused) for row in callee.rows)
        # A parameter that has only another name in the same place needs no edit.
        is_same = here == (name,) or (
            bool(here) and name not in callee.new_keywords and here[0] not in callee.old_keywords
        )
        takes_any_number = not now and callee.takes_anything
        shifted = shifted or is_gone or not (is_same or takes_any_number)
        yield old, node, shifted
    yield from ((item.arg, item.value, False) for item in call.keywords if item.arg)


def _order(call: ast.Call, callee: Callee) -> Sequence[str]:
    row, now = callee.rows[0], callee.new.positional if callee.new else ()
    starts_with_a_shape = call.args and (
        isinstance(call.args[0], ast.Tuple | ast.List) or "shape" in last_name(call.args[0])
    )
    if row.if_name_first and (starts_with_a_shape or keyword(call, "name")):
        return now
    if any(item.arg in row.unless_given for item in call.keywords):
        return callee.old.positional if callee.old else now
    return callee.order


def _differs(callee: Callee, now: Sequence[str]) -> bool:
    return any(_new_name(old, callee) != new for old, new in zip(callee.order, now, strict=False))


def _is_accepted(name: str, callee: Callee, era: Era) -> bool:
    if name in callee.new_keywords:
        return True
    is_passed_on = name not in callee.old_keywords or name in callee.rows[0].positional
    by_a_shim = name in supplied_by_behaviours(
        era, "keywords"
    ) or callee.name in supplied_by_behaviours(era, "attributes")
    return (callee.takes_anything and is_passed_on) or by_a_shim


def _is_a_number(node: ast.AST) -> bool | None:
    """For a shape: whether it is a bare number; None if only running tells."""
    match node:
        case ast.Constant(value=value):
            return isinstance(value, int)
        case ast.Subscript(value=whole, slice=part) if _SHAPE.search(last_name(whole)):
            return not isinstance(part, ast.Slice)
        case ast.Call(func=ast.Name(id="len" | "int")):
            return True
        case ast.BinOp(left=left, right=right):
            sides = {_is_a_number(left), _is_a_number(right)}
            return False if False in sides else None
    is_shape = isinstance(node, ast.Tuple | ast.List) or _SHAPE.search(
        last_name(getattr(node, "func", node))
    )
    return False if is_shape else None


def _make_a_tuple(values: Values, node: ast.expr, name: str, era: Era, result: Translation) -> None:
    kinds = {_is_a_number(origin) for origin in values.origins(node)}
    if kinds == {True}:
        result.edit.templates[node] = "({},)"
        result.remarks.append(f"`{name}` has to be a tuple")
    elif True in kinds or (
        None in kinds and not (era.standalone or _SHAPE.search(last_name(node)))
    ):
        result.at_run_time = f"`{name}` may be a number, and has to be a tuple"


def _may_be_no_int(values: Values, node: ast.AST, depth: int = 0) -> bool:
    """Whether a size can be a float, as `width / 2` is, or a tensor, as `tf.shape(x)[1]` is."""

    def is_other(origin: ast.AST) -> bool:
        match origin:
            case ast.Constant(value=float()) | ast.BinOp(op=ast.Div()):
                return True
            case ast.BinOp(left=left, right=right) if depth < _DEEPEST_FORMULA:
                return any(_may_be_no_int(values, side, depth + 1) for side in (left, right))
            case ast.Subscript(value=ast.Call() as call) | (ast.Call() as call):
                name, packages = last_name(call.func), values.names.packages(call.func)
                is_float = "numpy" in packages and name in ("ceil", "floor", "round", "sqrt")
                return is_float or ("tensorflow" in packages and name in ("shape", "size"))
        return False

    return any(map(is_other, values.origins(node)))


def _translate_value(
    values: Values, node: ast.expr, name: str, callee: Callee, result: Translation
) -> None:
    def respelled(origin: ast.AST) -> str | None:
        is_member = isinstance(origin, ast.Attribute) and values.names.in_keras(origin)
        if not (is_member or isinstance(origin, ast.Constant)):
            return None
        # `Reduction.AUTO` is "auto".
        old = origin.value if isinstance(origin, ast.Constant) else last_name(origin).lower()
        new = (row.values[name].get(old, old) for row in callee.rows if name in row.values)
        return next((repr(value) for value in new if repr(value) != repr(old)), None)

    if not any(name in row.values for row in callee.rows):
        return
    if code := respelled(node):
        result.edit.templates[node] = code
        result.remarks.append(f"`{name}={values.module.brief(node)}` is now `{code}`")
    elif any(map(respelled, values.origins(node))):
        result.at_run_time = f"`{name}` can have a value that is spelled differently now"


def plain_form(values: Values, node: ast.expr, found: Port, era: Era) -> str | None:
    """The path in plain Keras 3 for a name that has a helper, if that takes the call as it is."""
    row, call = found.row, values.module.call_of(node)
    if not isinstance(row, Replaced) or not row.plain or found.new != row.helper:
        return None
    if call is None or has_stars(call):
        return None
    new = translate(values, call, callee_of(row.old, row.plain, era), era)
    return None if new.edit or new.problems or new.at_run_time else row.plain
