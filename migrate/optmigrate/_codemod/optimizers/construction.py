"""Translate one constructor call from its era's signature to that of its new class."""

import ast

from optcatalog.equivalence import closest_stock
from optcatalog.eras import TF210, TF215, Era, Family
from optcatalog.optimizers import CLASSES, CLIPPING
from optcatalog.traits import Trait
from optmigrate._codemod.optimizers.choice import (
    ASKED_FOR,
    EXACT,
    may_be_an_int,
    reasons,
    worst_case,
)
from optmigrate._codemod.optimizers.rates import Rate, rate_kinds
from optmigrate._codemod.optimizers.signs.era import KERAS3_ARGUMENTS
from optmigrate._codemod.optimizers.signs.legacy import Legacy
from optmigrate._codemod.optimizers.signs.sparse import Gradients
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.rule import Caveat, Context, Removal
from optmigrate._codemod.source.calls import CallEdit, named_arguments
from optmigrate._codemod.source.syntax import has_stars, start_of
from optmigrate._project.clues import NEW_ARGUMENTS
from optmigrate._project.era import Basis

_OLD_ARGUMENTS = ("decay", "schedule_decay")


def differences_from_era(ctx: Context, era: Era) -> list[str]:
    """What a class in `era.home` does otherwise than the release that `era` follows."""
    if ctx.target != "keras" and era.spelling == ctx.era.spelling:
        return []  # The `optcompat.enable` line makes the classes follow the project's release.
    found = []
    if era.epsilon:
        found.append(f"will differ without `epsilon={era.epsilon}`, the pinned Keras's default")
    if era.standalone and not era.has(Trait.GLOBAL_CLIPNORM):
        found.append("will differ with `clipnorm`: tf.keras clipped each gradient by its own norm")
    return list(map(Caveat, found))


class Construction:
    """Creating one reads the arguments and chooses the class. `plan` then completes `edit`."""

    def __init__(self, ctx: Context, name: str, era: Era, at: ast.AST | None = None) -> None:
        """`at` is the call of the class, or the string that names it."""
        call = at if isinstance(at, ast.Call) else None
        self.ctx, self.name, self.call = ctx, name, call
        self._site = start_of(at) if at else None
        written = {item.arg for item in call.keywords} if call else set()
        # An argument that only one generation accepted outweighs what is assumed of the project.
        if written.intersection(NEW_ARGUMENTS) and era == ctx.era:
            era = TF215
        elif era.family is Family.NEW and written.intersection(_OLD_ARGUMENTS) and name in CLASSES:
            era = TF210
        self.era = era
        self._global_norm = era.has(Trait.GLOBAL_CLIPNORM)
        self.edit = CallEdit()
        self.remarks: list[str] = []
        positional = era.classes[name].positional
        self.given = dict(named_arguments(call, positional)) if call else {}
        self.is_opaque = bool(call and (has_stars(call) or len(call.args) > len(positional)))
        if self.is_opaque and ctx.target != "keras":
            self.reasons = [
                "not all of its arguments can be seen, and this class takes them as they are"
            ]
            return
        self._read_rate()
        self._read_rest()
        self.reasons = reasons(ctx, name, self.era, self.given, at)
        known = {
            *positional,
            *TF215.classes[name].positional,
            *CLIPPING,
            *_OLD_ARGUMENTS,
            "name",
        }
        known |= {*NEW_ARGUMENTS, *KERAS3_ARGUMENTS} - {"mesh"}
        self.reasons += [
            f"Keras 3 has no `{setting}` argument" for setting in self.given if setting not in known
        ]

    @property
    def is_stock(self) -> bool:
        return self.ctx.target == "keras" or (self.ctx.target == "auto" and not self.reasons)

    @property
    def why(self) -> list[str]:
        """What the report says of the choice of class."""
        if self.is_stock:
            return [Caveat(f"will differ: {reason}") for reason in self.reasons] or [EXACT]
        return self.reasons or [ASKED_FOR]

    @property
    def _clips(self) -> list[str]:
        return [name for name in CLIPPING if name in self.given and not self._is(name, None)]

    def _drop(self, setting: str, remark: str) -> None:
        self.edit.dropped.add(self.given.pop(setting))
        self.remarks.append(Removal(remark))

    def _rename(self, old: str, new: str, remark: str) -> None:
        self.given[new] = self.given.pop(old)
        self.edit.keywords[self.given[new]] = new
        self.remarks.append(remark)

    def _is(self, setting: str, *values: object) -> bool:
        known, value = (
            self.ctx.values.constant(self.given[setting])
            if setting in self.given
            else (False, None)
        )
        return known and value in values

    def _read_rate(self) -> None:
        if "lr" not in self.given:
            return
        if self.era.has(Trait.LR_IGNORED) or self.name == "Ftrl":
            who = "Keras 2.11 to 2.15" if self.era.has(Trait.LR_IGNORED) else "the old Ftrl"
            value = self.ctx.module.brief(self.given["lr"])
            self._drop(
                "lr",
                f"`lr={value}` is removed: {who} ignored it. "
                f"If you meant it, write `learning_rate={value}`",
            )
            return
        if "learning_rate" in self.given:
            self._drop("learning_rate", "the other rate is removed, since `lr` overrode it")
        self._rename("lr", "learning_rate", "`lr` becomes `learning_rate`")
        # The classes of 2.11 refused `decay`, so code that has it is older.
        in_doubt = self.ctx.chosen_era.basis is Basis.ASSUMED and self.era == self.ctx.era
        if in_doubt and not self.era.standalone and "decay" not in self.given:
            self.remarks.append(Caveat("the era is assumed; with --from tf2.15, `lr` did nothing"))

    def _read_rest(self) -> None:
        if self.name == "Nadam" and "decay" in self.given:
            self._drop("decay", "`decay` is removed: the old Nadam ignored it")
        if (
            "decay" in self.given
            and isinstance(self.given["decay"], ast.Constant)
            and self._is("decay", 0)
        ):
            self._drop("decay", "a `decay` of 0 is removed")
        zero_is_default = self.era.family is Family.V2 and self.name != "Adagrad"
        if self._is(
            "epsilon", None, *([0] if zero_is_default else [])
        ) and not self.ctx.evidence.find(Training.EPSILON):
            self._drop("epsilon", "`epsilon` is removed, since that value meant the default, 1e-7")
        for setting in CLIPPING:
            if self.era.family is not Family.V2 and self._is(setting, 0):
                self._drop(setting, f"`{setting}` is removed, since 0 meant no clipping")
        if self._global_norm and "clipnorm" in self.given and not self._is("clipnorm", None):
            self._rename(
                "clipnorm",
                "global_clipnorm",
                "`clipnorm` was the norm of all gradients, which is now `global_clipnorm`",
            )
        clips = self._clips
        if (
            self.era.family is Family.NEW
            and "clipvalue" in clips[1:]
            and self.ctx.values.constant(self.given[clips[0]])[0]
        ):
            self._drop(
                "clipvalue",
                f"`clipvalue` is removed: beside `{clips[0]}`, Keras 2.11 to 2.15 ignored it",
            )

    def plan(self) -> str:
        """Complete `edit`, and return the path of the new class."""
        if self.is_opaque and not self.is_stock:
            self.remarks += differences_from_era(self.ctx, self.era)
            return f"{self.era.home}.{self.name}"
        if not self.is_stock and self._needs_the_era_itself():
            self.edit, self.remarks = CallEdit(), differences_from_era(self.ctx, self.era)
            return f"{self.era.home}.{self.name}"
        defaults = {
            s: v for s, v in self.era.classes[self.name].defaults.items() if s not in self.given
        }
        self.remarks += [
            f"`{s}={v}` was the default in {self.era.title}" for s, v in defaults.items()
        ]
        added = {setting: repr(value) for setting, value in defaults.items()}
        self._warn_of_an_int_rate()
        if self.is_stock:
            self._for_stock(added)
            path, signature = f"keras.optimizers.{self.name}", TF215
        else:
            signature = self.era if self.era.family is Family.NEW else TF210
            path = f"{signature.home}.{self.name}"
            if self.era.has(Trait.SPARSE_AS_DENSE) and self.ctx.evidence.find(
                Gradients.SPARSE, self._site
            ):
                added["sparse_as_dense"] = "True"
            if (
                self.era.standalone
                and "clipvalue" in self.given
                and self.given.keys() & set(CLIPPING[:2])
            ):
                added["clip_norm_first"] = "True"
        self.edit.added = [f"{setting}={code}" for setting, code in added.items()]
        self._name_positionals(signature.classes[self.name].positional)
        return path

    def _warn_of_an_int_rate(self) -> None:
        rate = self.given.get("learning_rate")
        is_an_int = rate and type(self.ctx.values.constant(rate)[1]) is int
        is_set = any(
            self.ctx.evidence.find(k, self._site)
            for k in (Legacy.RATE_USED, Training.RATE_CALLBACK)
        )
        if is_an_int and is_set and self.era.family is Family.V2:
            self.remarks.append(
                Caveat(
                    "will differ if the rate is set later: OptimizerV2 kept an int rate in an "
                    "integer variable, and cut new rates to whole numbers"
                )
            )

    def _needs_the_era_itself(self) -> bool:
        """Whether the step goes through `get_updates`, which only standalone Keras's classes do,
        or a clipping limit may be 0 at run time, which they read as none."""
        if self.era.standalone and self.ctx.evidence.find(Legacy.GRAPH_STEP):
            return True
        limits = [self.given[setting] for setting in CLIPPING if setting in self.given]
        return self._global_norm and not all(self.ctx.values.constant(n)[0] for n in limits)

    def _name_positionals(self, order: tuple[str, ...]) -> None:
        kept = [a for a in (self.call.args if self.call else ()) if a not in self.edit.dropped]
        names = {node: setting for setting, node in self.given.items()}
        # A position that meant something else in this era would be misread by a later run.
        orders = (order, self.era.classes[self.name].positional)
        shifted = False
        for position, node in enumerate(kept):
            if node in names:
                shifted = shifted or any(
                    o[position : position + 1] != (names[node],) for o in orders
                )
                if shifted:
                    self.edit.keywords[node] = names[node]
                    self.remarks.append(f"`{names[node]}` is named, since its position has changed")

    def _for_stock(self, added: dict[str, str]) -> None:
        ctx, edit = self.ctx, self.edit
        for setting in ("learning_rate", "momentum"):
            node = self.given.get(setting)
            if node is None or rate_kinds(ctx.values, node) & {Rate.SCHEDULE, Rate.LIVE}:
                continue
            if may_be_an_int(ctx, setting, node):
                literal = isinstance(node, ast.Constant) and ctx.module.text(node).isdigit()
                edit.templates[node] = f"{ctx.module.text(node)}.0" if literal else "float({})"
                self.remarks.append(f"`{setting}` has to be a Python float")
        if "jit_compile" in self.given:
            self._drop(
                "jit_compile", "`jit_compile` is removed; in Keras 3 it belongs to `compile`"
            )
        if self.reasons:
            self._closest(added)
        if "decay" in self.given:
            assert self.call is not None
            schedule = ctx.imports.spell(
                "keras.optimizers.schedules.InverseTimeDecay", self.call.func
            )
            rest = f"decay_steps=1, decay_rate={ctx.editor.keep(self.given['decay'])}"
            edit.dropped.add(self.given.pop("decay"))
            self.remarks.append("`decay` becomes an InverseTimeDecay schedule")
            if rate := self.given.get("learning_rate"):
                edit.templates[rate] = f"{schedule}({edit.templates.get(rate, '{}')}, {rest})"
            else:
                default = added.get("learning_rate", CLASSES[self.name].defaults["learning_rate"])
                added["learning_rate"] = f"{schedule}({default}, {rest})"

    def _closest(self, added: dict[str, str]) -> None:
        """Under `--target keras`: what the stock class can take of the settings that it lacks."""
        for setting in ("schedule_decay", "mesh", "gradient_aggregator", "gradient_transformers"):
            if setting in self.given:
                self._drop(setting, f"`{setting}` is removed")
        clips = self._clips
        if len(clips) > 1 and "clipvalue" in clips:
            self._drop("clipvalue", "`clipvalue` is removed")
        closest = closest_stock(
            self.name, self.era.family, worst_case(self.ctx, self.name, self.era, self.given)
        )
        epsilon = self.given.get("epsilon")
        squared = (
            isinstance(epsilon, ast.BinOp)
            and isinstance(epsilon.op, ast.Pow)
            and ast.unparse(epsilon.right) == "2"
        )
        if closest.square_epsilon and not squared:
            self.remarks.append(
                "`epsilon` is squared, which is the closest that it gets inside the root"
            )
            if epsilon is None:
                added["epsilon"] = f"{added.get('epsilon', '1e-7')}**2"
            else:
                simple = isinstance(epsilon, ast.Constant | ast.Name | ast.Attribute | ast.Call)
                self.edit.templates[epsilon] = "{}**2" if simple else "({})**2"
