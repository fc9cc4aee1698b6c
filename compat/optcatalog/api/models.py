"""The methods and attributes of models, and the functions that rebuild one."""

from optcatalog.api.orders import old_order
from optcatalog.api.rows import Arguments, Behaviour, NotCovered, Replaced, Signs
from optcatalog.api.tensorflow1 import NO_ESTIMATORS
from optcatalog.eras import TF_KERAS

_HELPERS = "optcompat.legacy.models"
WORKERS = ("max_queue_size", "use_multiprocessing", "workers")
GENERATOR_KEYWORDS = {
    "generator": "x",
    "max_q_size": "max_queue_size",
    "nb_epoch": "epochs",
    "nb_val_samples": "validation_steps",
    "nb_worker": "workers",
    "pickle_safe": "use_multiprocessing",
    "val_samples": "steps",
}
_VERBS = ("evaluate", "fit", "predict")
_NO_YAML = "TensorFlow removed YAML in 2.6, as it could run code. Use `to_json`."


def _member(name: str, helper: str | None = None, plain: str | None = None) -> Replaced:
    return Replaced(f"keras.Model.{name}", f"{_HELPERS}.{helper or name}", plain)


ROWS = (
    *(
        Arguments(f"keras.Model.{verb}", dropped=WORKERS, helper=f"{_HELPERS}._with_workers")
        for verb in _VERBS
    ),
    Arguments("keras.Model.fit", renamed={"nb_epoch": "epochs"}),
    Arguments(
        "keras.Model.compile",
        dropped=(
            "experimental_run_tf_function",
            "options",
            "pss_evaluation_shards",
            "run_metadata",
        ),
        values={"steps_per_execution": {None: 1}},
        refused={"target_tensors": "Give the targets to `fit`, in a `tf.data.Dataset` if need be."},
    ),
    Arguments(
        "keras.Model.load_weights",
        dropped=("options",),
        refused={"reshape": "Reshape the arrays, and call `set_weights`."},
    ),
    *(_member(f"{verb}_generator", plain=verb) for verb in _VERBS),
    # The helpers bind their own arguments. These rows lead from a call to the plain method.
    *(row for verb in _VERBS for row in old_order(f"keras.Model.{verb}_generator")),
    *(
        Arguments(
            f"keras.Model.{verb}_generator",
            renamed=GENERATOR_KEYWORDS,
            dropped=WORKERS,
            defaults={} if verb == "fit" else {"verbose": 0},
            for_helper=("samples_per_epoch",),
        )
        for verb in _VERBS
    ),
    _member("predict_classes"),
    Replaced("keras.Model.predict_proba", f"{_HELPERS}.predict_proba", "predict", is_common=True),
    Arguments("keras.Model.predict_proba", ("x", "batch_size", "verbose"), defaults={"verbose": 0}),
    _member("reset_states"),
    *(_member(f"_make_{step}_function", "do_nothing") for step in ("predict", "test", "train")),
    Replaced("keras.Model.input_names", f"{_HELPERS}.input_names", is_attribute=True),
    Replaced(
        "keras.Model.uses_learning_phase", f"{_HELPERS}.uses_learning_phase", is_attribute=True
    ),
    Replaced("keras.Sequential.output_names", f"{_HELPERS}.output_names", is_attribute=True),
    *(
        Replaced(f"keras.models.{name}", f"optmigrate.{name}")
        for name in ("model_from_config", "model_from_json")
    ),
    NotCovered("keras.models.model_from_yaml", _NO_YAML),
    NotCovered("keras.Model.to_yaml", _NO_YAML),
    NotCovered("keras.Model.get_weight_paths", "Use each variable's `path`."),
    NotCovered("keras.Model.save_spec", "Give `model.export` an `input_signature`."),
    NotCovered("keras.Model.run_internal_graph", "Call the model."),
    NotCovered("keras.Model.total_loss", "Call `model.compute_loss` under a `tf.GradientTape`."),
    *(
        NotCovered(f"keras.Model.metrics_{part}", "Report a tensor with `model.add_metric`.")
        for part in ("tensors", "updates")
    ),
    NotCovered("keras.Model.autotune_steps_per_execution", "Give `steps_per_execution` a number."),
    NotCovered("keras.estimator", NO_ESTIMATORS),
    NotCovered("keras.models.experimental", "Write the method in the model's `train_step`."),
    *(
        NotCovered(f"keras.dtensor.experimental.{name}", "Use `keras.distribution.LayoutMap`.")
        for name in ("LayoutMap", "layout_map_scope")
    ),
    Behaviour(
        "exports",
        "`tf.saved_model.save`, the TFLite converter and tf2onnx name a model's inputs and outputs "
        "after its layers.",
        signs=(
            Signs(
                paths=("tensorflow.saved_model.save", "tensorflow.lite.TFLiteConverter"),
                attributes=("from_keras",),
            ),
            Signs(words=("save|save_model|ModelCheckpoint",), eras=TF_KERAS),
        ),
        needs=("layer_names",),
        tensorflow_only=True,
    ),
    Behaviour(
        "single_tensors",
        "A model's `input` or `output` is a tensor where it has only one, and an input layer's "
        "`input` is its tensor.",
        signs=(Signs(attributes=("input", "output")),),
    ),
)
