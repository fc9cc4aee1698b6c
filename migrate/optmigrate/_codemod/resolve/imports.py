"""Make expressions name other things, and keep the import statements in step."""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import count

from optmigrate._codemod.resolve.import_statements import new_imports
from optmigrate._codemod.resolve.names import Names, imported_path, root_of
from optmigrate._codemod.resolve.roots import below_keras, is_current
from optmigrate._codemod.source.editor import Editor
from optmigrate._codemod.source.statements import rewrite_statements
from optmigrate._codemod.source.syntax import bound_name, start_of

_IMPORTS = (ast.Import, ast.ImportFrom)
_NOT_CODE = (ast.Compare, ast.Dict, ast.keyword, ast.Call)
_FRAMEWORKS = ("keras", "tensorflow", "tf_keras")
# Modules that new code may be spelled through, since no rule ever moves their imports.
STABLE = (
    *("", "activations", "callbacks", "initializers", "layers", "losses", "metrics", "models"),
    *("mixed_precision", "ops", "optimizers", "optimizers.schedules", "regularizers", "utils"),
)
_ONLY_BY_IMPORT = ("keras.saving.", "keras.src.", "tensorflow.python.", "optcompat.legacy.")
"""These are too long to write out, or are no attributes of `tensorflow`."""
_MEANT_TO_STAY = re.compile(r"[ \t]*# ?noqa(?!: ?E\d+$)", re.M)
_USUAL_NAMES = {"tensorflow": "tf", "numpy": "np"}


def _joined(lines: set[str]) -> list[str]:
    """The lines in order, with one `from` import for each module."""
    groups = defaultdict(list)
    for line in sorted(lines):
        head, _, name = line.rpartition(" import ") if line.startswith("from ") else ("", "", line)
        groups[f"{head} import " if head else line].append(name if head else "")
    return [head + ", ".join(names) for head, names in groups.items()]


def _imports_first(lines: tuple[str, ...]) -> tuple[bool, tuple[str, ...]]:
    return not lines[0].startswith(("import ", "from ")), lines


class Imports:
    """Paths that start with `keras` are spelled through `tf.keras` where the file does so."""

    def __init__(self, editor: Editor, names: Names, is_pinned: Callable[[ast.AST], bool]) -> None:
        self.editor = editor
        self.names = names
        self.module = names.module
        self._is_pinned = is_pinned
        self.needs: set[str] = set()
        """The packages that the new code refers to."""
        self._pointed: dict[ast.expr, str] = {}
        self._released: set[ast.AST] = set()
        self._modules: set[ast.expr] = set()
        self._retired: dict[ast.alias, str | None] = {}
        self._listeners: dict[ast.alias, Callable[[bool], None]] = {}
        self._moved: dict[ast.alias, str | None] = {}
        self._fates: dict[ast.alias, str | None] = {}
        self._taken: dict[str, str] = {}
        self._relied_on: set[ast.AST] = set()
        self._removed: set[ast.stmt] = set()
        self._before: dict[ast.stmt, set[tuple[str, ...]]] = defaultdict(set)
        self._after: dict[ast.stmt, set[str]] = defaultdict(set)

    def point(self, node: ast.expr, path: str, *, is_module: bool = False) -> None:
        """Make a name or a dotted chain refer to `path`."""
        self._pointed[node] = path
        if is_module:
            self._modules.add(node)
        self.release(node)

    def release(self, node: ast.AST) -> None:
        """Say that a chain is no longer in the code, so that its import may go."""
        self._released.add(root_of(node))

    def release_all(self, nodes: Iterable[ast.AST]) -> None:
        """Say that these expressions are no longer in the code."""
        self._released.update(n for node in nodes for n in ast.walk(node) if type(n) is ast.Name)

    def retire(self, alias: ast.alias, successor: str | None, then: Callable[[bool], None]) -> None:
        """Remove an import that fails now; if its name is still used, import `successor` by it.

        `then` is told whether that worked, once all rules have run.
        """
        self._retired[alias], self._listeners[alias] = successor, then

    def redirect(self, alias: ast.alias, path: str | None) -> None:
        """Import something else under the alias's name, or nothing."""
        self._moved[alias] = path

    def remove(self, statement: ast.stmt) -> None:
        self._removed.add(statement)

    def insert_before(self, statement: ast.stmt, *code: str) -> None:
        self._before[statement].add(code)

    def insert_after(self, statement: ast.stmt, code: str) -> None:
        self._after[statement].add(code)

    def spell(self, path: str, at: ast.AST) -> str:
        """Code for `path` at a place, through an import that is there or is then added."""
        package = path.partition(".")[0]
        if package == "builtins":
            return path.removeprefix("builtins.")
        self.needs.add(package)
        if path.startswith(_ONLY_BY_IMPORT):
            source, _, member = path.rpartition(".")
            names = filter(self._is_unused, (member + "_" * n for n in count()))
            name = next(name for name in names if self._taken.setdefault(name, path) == path)
            self._add(
                f"from {source} import {member}" + ("" if name == member else f" as {name}"), at
            )
            return name
        options = []
        for name, prefix, attribute in self._ways:
            if f"{path}.".startswith(f"{prefix}.") and self._means(name, at, prefix):
                other_root = name != getattr(root_of(at), "id", None)
                code = name + attribute + path[len(prefix) :]
                options.append((other_root, len(code), code, name))
        module = path.split(".")[1] if package == "keras" and path.count(".") > 1 else ""
        # People write `ops.mean`, and in a file without a plain `keras` also `utils.plot_model`.
        # No such import is added to a file that others take with `from file import *`, since the
        # new `utils` would then hide their own `utils`.
        is_starred = self.names.layout.is_exported(self.names.path, "*")
        is_wanted = (module == "ops" or not options) and not is_starred
        is_there = any(name == module for *_, name in options)
        if module and module in STABLE and is_wanted and not is_there and self._is_unused(module):
            source = "keras" if self.names.imports("keras") else "tensorflow.keras"
            self._add(f"from {source} import {module}", at)
            return path.removeprefix("keras.")
        if options:
            *_, code, name = min(options)
            self._relied_on.update(self.module.visible(name, at))
            return code
        name = _USUAL_NAMES.get(package, package)
        while not self._is_free(name, package, at):
            name += "_"
        through_tensorflow = package == "keras" and not self.names.imports("keras")
        statement = "from tensorflow import keras" if through_tensorflow else f"import {package}"
        self._add(statement + (f" as {name}" if name != package else ""), at)
        return name + path[len(package) :]

    @cached_property
    def _ways(self) -> list[tuple[str, str, str]]:
        return [
            (bound_name(alias), *way)
            for alias in self.module.all(ast.alias)
            for way in self._leads_to(alias).items()
        ]

    def _is_unused(self, name: str) -> bool:
        is_starred = self.names.layout.through_stars(self.names.path, name)
        is_local = is_starred and not is_starred.startswith(_FRAMEWORKS)
        return not (name in self.module.names or self.module.bindings(name) or is_local)

    def _is_free(self, name: str, package: str, at: ast.AST) -> bool:
        """Whether importing the package under this name would change nothing else."""
        bindings = [*self.module.visible(name, at), *self.module.visible(name, self.module.tree)]
        return all(self._leads_to(binding).get(package) == "" for binding in bindings)

    def _leads_to(self, binding: ast.AST) -> dict[str, str]:
        """The modules that new code may reach through a name, each with the attribute for that."""
        path = imported_path(self.module, binding) if isinstance(binding, ast.alias) else ""
        if path == "tensorflow.compat.v1":
            return {path: "", "keras": ".keras", "tensorflow.keras": ".keras"}
        if path in ("tensorflow", "tensorflow.compat.v2"):
            return {"tensorflow": "", "keras": ".keras"}
        if is_current(path) and (rest := below_keras(path)) in STABLE:
            roots = ("keras", "tensorflow.keras") if path.startswith("tensorflow") else ("keras",)
            return {f"{root}.{rest}".rstrip("."): "" for root in roots}
        is_known = path in ("optcompat", "optmigrate", "numpy") or path in sys.stdlib_module_names
        return {path: ""} if is_known else {}

    def _means(self, name: str, at: ast.AST, prefix: str) -> bool:
        """Whether `name` is surely that module at `at`."""
        bindings = self.module.visible(name, at)
        scope = self.module.scope_of(at)
        ways = {self._leads_to(binding).get(prefix) for binding in bindings}
        return (
            len(ways) == 1
            and None not in ways
            and any(
                start_of(b) < start_of(at) or self.module.scope_of(b) is not scope for b in bindings
            )
            and not all(map(self._is_for_type_checkers, bindings))
        )

    def _is_for_type_checkers(self, node: ast.AST) -> bool:
        tests = (n.test for n in self.module.above(node) if isinstance(n, ast.If))
        return any("TYPE_CHECKING" in ast.dump(test) for test in tests)

    def _add(self, code: str, at: ast.AST) -> None:
        """Import beside Keras, which is after any code that has to set the environment first."""
        path = [node for node in (at, *self.module.above(at)) if isinstance(node, ast.stmt)]
        for statement in reversed(path):
            if isinstance(self.module.parents[statement], ast.ClassDef):
                continue
            block, index = self.module.position_of(statement)
            first = next((s for s in self._framework_imports if s[0] is block), None)
            if first and first[1] < index:
                self.insert_after(self._end_of_run(block, first[1], index), code)
                return
        imports = [s for s in self._top_imports if start_of(s) < start_of(path[-1])]
        if imports:
            self.insert_after(imports[-1], code)
        else:
            self.insert_before(path[-1], code)

    @cached_property
    def _top_imports(self) -> list[ast.stmt]:
        return [s for s in self.module.tree.body if isinstance(s, _IMPORTS)]

    @cached_property
    def _framework_imports(self) -> list[tuple[list[ast.stmt], int]]:
        statements = [s for kind in (*_IMPORTS, ast.Try) for s in self.module.all(kind)]
        found = sorted(filter(self._imports_keras, statements), key=start_of)
        return [self.module.position_of(statement) for statement in found]

    def _end_of_run(self, block: list[ast.stmt], first: int, end: int) -> ast.stmt:
        """The last import of Keras among the imports that directly follow `block[first]`."""
        last, cell = block[first], self.module.place_of(block[first])[0]
        for statement in map(block.__getitem__, range(first + 1, end)):
            if not isinstance(statement, _IMPORTS) or self.module.place_of(statement)[0] != cell:
                break
            last = statement if self._imports_keras(statement) else last
        return last

    def _imports_keras(self, statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Try):
            return any(map(self._imports_keras, statement.body))
        return isinstance(statement, _IMPORTS) and any(
            map(self._imports_a_framework, statement.names)
        )

    def settle(self) -> None:
        """Decide what had to wait until all uses of each name were known, and complete `needs`."""
        moves = self._move_imports()
        for node, path in self._pointed.items():
            if not (isinstance(node, ast.Name) and set(self.module.reaching(node)) & moves.keys()):
                self.editor.replace(node, self.spell(path, node))
        fates: dict[ast.alias, str | None] = {**self._moved, **moves}
        affected = {getattr(node, "id", "") for node in self._released}
        for alias in self.module.all(ast.alias):
            if alias in fates or not self._may_change(alias):
                continue
            if alias in self._retired:
                wanted = alias.name == "*" or self._is_wanted(alias)
                if self._retired[alias] or alias.name == "*" or not wanted:
                    fates[alias] = self._retired[alias] if wanted else None
            elif bound_name(alias) in affected and self._is_orphaned(alias):
                fates[alias] = None
        self._fates = fates
        self.needs.update(path.partition(".")[0] for path in fates.values() if path)
        for alias, listener in self._listeners.items():
            listener(alias in fates)

    def finish(self) -> None:
        """Edit the statements, after `settle`."""
        replacements = new_imports(self.editor, self._fates, self._may_change)
        replacements.update({statement: [] for statement in self._removed})
        imported: set[str] = set()
        for statement in sorted({*self._before, *self._after}, key=start_of):
            own = replacements.get(statement, [None])
            groups = sorted(self._before.get(statement, ()), key=_imports_first)
            before = [*dict.fromkeys(c for group in groups for c in group if c not in imported)]
            after = self._after.get(statement, set()) - {*own, *before, *imported}
            replacements[statement] = [*before, *own, *_joined(after)]
            if self.module.parents[statement] is self.module.tree:
                imported.update(code for code in (*before, *after) if code.startswith("import "))
        rewrite_statements(self.editor, replacements)

    def _uses(self, alias: ast.alias) -> list[ast.Name]:
        name = bound_name(alias)
        return [use for use in self.module.loads(name) if alias in self.module.visible(name, use)]

    def _may_change(self, alias: ast.AST) -> bool:
        return not self._is_pinned(alias)

    def _is_orphaned(self, alias: ast.alias) -> bool:
        """Whether its last use has been edited away. Other packages may act when imported."""
        package = imported_path(self.module, alias).partition(".")[0]
        can_go = self._imports_a_framework(alias) or package in sys.stdlib_module_names
        if not (can_go and self._uses(alias)) or self._is_wanted(alias):
            return False
        end = self.module.span(self.module.parents[alias])[1]
        return not _MEANT_TO_STAY.match(self.module.source.text, end)

    def _is_wanted(self, alias: ast.alias) -> bool:
        """Whether a use of the name remains, or anything else can depend on the import."""
        if not self._released.issuperset(self._uses(alias)):
            return True
        name, source = bound_name(alias), self.module.source
        word = rf"(?<![\w.]){re.escape(name)}\b"
        in_magics = source.code != source.text and (
            len(re.findall(word, source.text)) > len(re.findall(word, source.code))
        )
        quoted = any(
            not isinstance(self.module.parents[node], _NOT_CODE)
            for text, nodes in self.module.strings.items()
            if text.partition(".")[0] == name
            for node in nodes
        )
        deleted = any(isinstance(n.ctx, ast.Del) for n in self.module.names.get(name, ()))
        exported = self.names.layout.is_exported(self.names.path, name)
        public = (
            self.names.path.name == "__init__.py"
            and self.module.scope_of(alias) is self.module.tree
        )
        return alias in self._relied_on or in_magics or quoted or deleted or exported or public

    def _move_imports(self) -> dict[ast.alias, str]:
        """Where all uses of an imported name are to mean one thing, change the import instead."""
        moves: dict[ast.alias, str] = {}
        for name in {n.id for n in self._pointed.keys() - self._modules if isinstance(n, ast.Name)}:
            for bindings in self.module.bindings(name).values():
                aliases = [b for b in bindings if isinstance(b, ast.alias) and self._may_change(b)]
                if aliases != bindings or not all(map(self._imports_a_framework, aliases)):
                    continue
                targets = {self._pointed.get(use) for use in self._uses(aliases[0])}
                target = targets.pop() if len(targets) == 1 else None
                shared = self.names.layout.is_exported(self.names.path, name)
                if target and not shared:
                    moves |= dict.fromkeys(aliases, target)
        return moves

    def _imports_a_framework(self, alias: ast.alias) -> bool:
        return imported_path(self.module, alias).startswith(_FRAMEWORKS)
