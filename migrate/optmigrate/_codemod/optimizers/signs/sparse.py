"""Signs that a gradient can be sparse."""

import ast
import re
from enum import auto
from functools import cache

from optmigrate._codemod.optimizers.holders import compiles, sites_of
from optmigrate._codemod.optimizers.loaded_models import files_loaded, only_predicts, own_compiles
from optmigrate._codemod.resolve.signs import Found, Kind, Position, Seen, Sites
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.syntax import argument, last_name, start_of, string

_SPARSE = re.compile(r"Embedding|embedding_(?:lookup|column)|^IndexedSlices$|^shared_embeddings$")
_GATHERS = ("gather", "gather_nd", "take", "boolean_mask")
_SAMPLERS = ("sparse_read", "nce_loss", "sampled_softmax_loss")
_MODEL_LOADERS = (
    *("load_model", "model_from_json", "model_from_yaml", "model_from_config"),
    *("from_pretrained", "from_preset", "KerasLayer"),
)
_EMBEDDING_LIBRARIES = (
    *("keras_nlp", "keras_hub", "keras_bert", "bert4keras", "tensorflow_recommenders"),
    *("tensorflow_ranking", "deepctr", "spektral", "stellargraph", "tensorflow_gnn"),
)
_KNOWN = {"keras", "tensorflow", "optmigrate", "copy"}


class Gradients(Kind):
    SPARSE = auto()
    LOADED = auto()
    """A loaded model may have embeddings. It is SPARSE for files in the same program."""


@cache
def _is_sparse(name: str) -> bool:
    return bool(_SPARSE.search(name))


def collect(values: Values) -> Found:
    for node, text in (*_named(values), *_made(values)):
        yield Seen(Gradients.SPARSE, node, text, only_if_used=True)
    for call in values.module.calls(*_MODEL_LOADERS):
        if not only_predicts(values, call, or_evaluates=True) and _may_have_tables(values, call):
            text = "a model that is loaded may have embeddings"
            sites = _optimizers_of(values, call)
            if sites is None:
                yield Seen(Gradients.LOADED, call, text, only_if_used=True)
            elif sites:
                yield Seen(Gradients.SPARSE, call, text, sites=sites)


def _optimizers_of(values: Values, load: ast.Call) -> Sites:
    """Where the only optimizers are named or made that can meet the loaded model."""
    compiles = own_compiles(values, load)
    if compiles is None or last_name(load.func) == "KerasLayer":
        return None
    sites: set[Position] = set()
    for call in compiles:
        optimizer = argument(call, 0, "optimizer")
        if optimizer and string(optimizer):
            sites.add(start_of(optimizer))
        elif optimizer and (made := _made_by_keras(values, optimizer)):
            sites |= made
        else:
            return None
    return frozenset(sites)


def _made_by_keras(values: Values, optimizer: ast.expr) -> Sites:
    """A name in a variable and a subclass are not told apart by their places."""
    makers = [getattr(origin, "func", origin) for origin in values.origins(optimizer)]
    is_known = all(
        values.names.in_keras(m) or "optcompat" in values.names.packages(m) for m in makers
    )
    return sites_of(values, optimizer) if is_known else None


def _may_have_tables(values: Values, call: ast.Call) -> bool:
    """Look into the file, if the project holds it. A layer of the user's own may hold a table."""
    is_file = last_name(call.func) == "load_model" and not argument(call, 1, "custom_objects")
    files = files_loaded(values, call) if is_file else []
    return not files or any(
        not file.class_names or any(_is_sparse(name) or ">" in name for name in file.class_names)
        for file in files
    )


def _named(values: Values) -> list[tuple[ast.AST, str]]:
    module, names = values.module, values.names
    uses: list[tuple[ast.AST, str]] = [
        (node, name)
        for table in (module.names, module.attributes)
        for name in filter(_is_sparse, table)
        for node in table[name]
    ]
    aliases = module.all(ast.alias)
    uses += [(a, a.name) for a in aliases if a.asname and _SPARSE.search(a.name)]
    uses += [(node, "Embedding") for node in module.strings.get("Embedding", ())]
    return [
        (node, f"`{name}` gives sparse gradients")
        for node, name in uses
        if "torch" not in names.packages(node)
    ] + [
        (alias, f"the models of {package} have embeddings")
        for alias, path in names.aliases
        if (package := path.partition(".")[0]) in _EMBEDDING_LIBRARIES
    ]


def _made(values: Values) -> list[tuple[ast.AST, str]]:
    module, names = values.module, values.names
    found: list[tuple[ast.AST, str]] = []
    for call in module.calls(*_GATHERS, *_SAMPLERS):
        ours = names.packages(call.func) & {"tensorflow", "keras"}
        if (ours or last_name(call.func) == "sparse_read") and not _gathers_a_tensor(values, call):
            found.append((call, f"`{last_name(call.func)}` gives a variable sparse gradients"))
    for call in compiles(values):
        if isinstance(call.func, ast.Attribute):
            makers = [o.func for o in values.origins(call.func.value) if isinstance(o, ast.Call)]
            for package in {p for maker in makers for p in names.packages(maker)} - _KNOWN:
                found.append((call, f"a model from {package} may have embeddings"))
    return found


def _gathers_a_tensor(values: Values, call: ast.Call) -> bool:
    """Whether the rows come from a computed value, whose gradient is dense again further down."""
    if not call.args or last_name(call.func) not in _GATHERS:
        return False
    return all(_is_computed(values, origin) for origin in values.origins(call.args[0]))


def _is_computed(values: Values, node: ast.AST) -> bool:
    """Sums and casts hand a sparse gradient on, and a function may return a variable."""
    if isinstance(node, ast.BinOp):
        return not isinstance(node.op, ast.Add | ast.Sub)
    return (
        isinstance(node, ast.Call)
        and not re.search("ariable|weight|identity|convert|cast|concat|^add", last_name(node.func))
        and not values.names.local(node.func)
    )
