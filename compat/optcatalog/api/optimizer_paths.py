"""Every place from which Keras 2 code imported an optimizer.

A path that fixes no era leads to `keras.optimizers`, which holds the classes of the program's era.
"""

from optcatalog.api.rows import Behaviour, Moved, Replaced, Signs
from optcatalog.api.tensorflow1 import IN_COMPAT_V1
from optcatalog.eras import TF215
from optcatalog.optimizers import CLASSES

_LEGACY, _NEWER = "keras.optimizers.legacy", "keras.optimizers.experimental"
_SCHEDULES, _PRECISION = "keras.optimizers.schedules", "keras.mixed_precision"
_HELPERS = "optcompat.legacy.optimizers"

# The source files, one for each class.
_LEGACY_FILES = [name.lower() for name in CLASSES] + ["gradient_descent"]
_NEWER_FILES = {name.lower(): name for name in (*TF215.classes, "Optimizer")}

_MOVED = {
    _LEGACY: "optcompat",
    "keras.optimizer_v2": _LEGACY,
    "keras.optimizers.optimizer_v2": _LEGACY,
    **{f"{_LEGACY}.{file}": _LEGACY for file in (*_LEGACY_FILES, "optimizer_v2", "optimizer")},
    **{
        f"keras.optimizers.{file}_{suffix}": _LEGACY
        for file in (*_LEGACY_FILES, "base_optimizer")
        for suffix in ("v2", "legacy")
    },
    f"{_LEGACY}.OptimizerV2": "optcompat.Optimizer",
    f"{_LEGACY}.RMSProp": "optcompat.RMSprop",
    _NEWER: "optcompat.experimental",
    "keras.optimizer_experimental": _NEWER,
    "keras.optimizers.optimizer_experimental": _NEWER,
    "keras.dtensor.experimental.optimizers": _NEWER,
    "keras.dtensor.optimizers": _NEWER,
    **{f"{_NEWER}.{file}": _NEWER for file in _NEWER_FILES},
    **{f"keras.optimizers.{file}_experimental": _NEWER for file in _NEWER_FILES},
    f"{_NEWER}.Adafactor": "keras.optimizers.Adafactor",
    "keras.optimizer_v1": "optcompat.keras22",
    "keras.optimizers.optimizer_v1": "keras.optimizer_v1",
    "keras.optimizer_v1.Optimizer": "optcompat.Optimizer",
    # `keras.optimizers.adam` was the class in standalone Keras, and its file from Keras 2.11 on.
    **{f"keras.optimizers.{name.lower()}": f"keras.optimizers.{name}" for name in TF215.classes},
    **{
        f"keras.optimizers.{f}.{name}": f"keras.optimizers.{name}"
        for f, name in _NEWER_FILES.items()
    },
    "keras.optimizers.base_optimizer.Optimizer": "keras.optimizers.Optimizer",
    **{f"{home}.learning_rate_schedule": _SCHEDULES for home in (_LEGACY, _SCHEDULES)},
    "keras.optimizers.learning_rate_schedule": _SCHEDULES,
    "keras.experimental.CosineDecay": f"{_SCHEDULES}.CosineDecay",
    "keras.experimental.CosineDecayRestarts": f"{_SCHEDULES}.CosineDecayRestarts",
    f"{_PRECISION}.LossScaleOptimizer": "optcompat.LossScaleOptimizer",
    f"{_PRECISION}.loss_scale_optimizer": _PRECISION,
    f"{_PRECISION}.BaseLossScaleOptimizer": "optcompat.LossScaleOptimizer",
    f"{_PRECISION}.LossScaleOptimizerV3": "optcompat.LossScaleOptimizer",
    f"{_PRECISION}.LossScaleOptimizerV1": f"{_PRECISION}.experimental.LossScaleOptimizer",
    f"{_PRECISION}.experimental.loss_scale_optimizer": f"{_PRECISION}.experimental",
    f"{_PRECISION}.experimental.Policy": f"{_PRECISION}.Policy",
    f"{_PRECISION}.experimental.global_policy": f"{_PRECISION}.global_policy",
    f"{_PRECISION}.experimental.set_policy": f"{_PRECISION}.set_global_policy",
    "keras.backend_config": "keras.backend",
}
_REPLACED = {
    f"{_PRECISION}.experimental.LossScaleOptimizer": "early_loss_scale_optimizer",
    f"{_LEGACY}._deduplicate_indexed_slices": "deduplicate_indexed_slices",
    f"{_LEGACY}._var_key": "var_key",
    f"{_LEGACY}.utils.all_reduce_sum_gradients": "all_reduce_sum_gradients",
    f"{_LEGACY}.utils.filter_empty_gradients": "filter_empty_gradients",
}

_OF_TF_TRAIN = tuple(
    name.removeprefix("train.") for name in IN_COMPAT_V1 if name.endswith("Optimizer")
)
_FITS = Signs(attributes=("fit", "fit_generator", "train_on_batch"))
_SUBCLASS = Signs(attributes=("_resource_apply_dense", "update_step"))

ROWS = (
    *(Moved(old, new) for old, new in _MOVED.items()),
    *(Replaced(old, f"{_HELPERS}.{helper}") for old, helper in _REPLACED.items()),
    Behaviour(
        "optimizer_names",
        "A name in `compile()` stands for the era's class, which gets a loss scale under "
        "`mixed_float16`, and `fit()` goes through a subclass's own `minimize`. "
        "`compile()` takes a `tf.train` optimizer.",
        signs=(
            Signs(attributes=("_compute_gradients", "_get_gradients"), together_with=(_FITS,)),
            Signs(attributes=("minimize", "compute_gradients"), together_with=(_FITS, _SUBCLASS)),
            Signs(attributes=_OF_TF_TRAIN, together_with=(Signs(attributes=("compile",)),)),
        ),
        per_model=True,
    ),
)
