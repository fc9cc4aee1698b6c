"""What `compile` and `fit` did in another way: which weights train, the loss, the data, seeds."""

from optcatalog.api.rows import TRAINS, Arguments, Behaviour, Signs
from optcatalog.eras import KERAS22, KERAS23, STANDALONE, TF210, TF_KERAS, eras_with
from optcatalog.traits import Trait

_CROSSENTROPIES = (
    "binary_crossentropy",
    "categorical_crossentropy",
    "sparse_categorical_crossentropy",
)
_RANDOM = ("dropout", "random_binomial", "random_normal", "random_uniform", "truncated_normal")
_RANDOM_INITIALIZERS = (
    "(?i:(he|glorot|lecun|random|truncated)_?(normal|uniform)|orthogonal|variance_?scaling)"
    "(_initializer)?"
)
_FREEZES = Signs(assigned=("trainable",), strings=("trainable",), together_with=(TRAINS,))

ROWS = (
    Behaviour(
        "trainable_at_compile",
        "`compile` fixes which weights a model trains, whatever is frozen or thawed afterwards.",
        signs=(_FREEZES,),
        per_model=True,
    ),
    Behaviour(
        "frozen_parents",
        "Nothing inside a frozen model trains. In standalone Keras a model's `trainable` leaves "
        "its layers alone: they still train in another model, and stay frozen when it is thawed.",
        signs=(_FREEZES,),
        needs=("trainable_at_compile",),
        per_model=True,
    ),
    Behaviour(
        "slots_per_compile",
        "Each `compile` has slots of its own, also for an optimizer and a layer that another "
        "model or an earlier `compile` has trained.",
        signs=(Signs(attributes=("compile",)),),
        eras=STANDALONE,
        per_model=True,
    ),
    Behaviour(
        "frozen_penalties",
        "The regularizers of frozen weights count in the loss.",
        signs=(
            Signs(
                assigned=("trainable",),
                keywords=("trainable",),
                together_with=(
                    Signs(keywords=("kernel_regularizer", "embeddings_regularizer", "regularizer")),
                    TRAINS,
                ),
            ),
        ),
        per_model=True,
    ),
    Behaviour(
        "activity_penalties",
        "An activity regularizer is summed over the batch in standalone Keras, and averaged in "
        "tf.keras.",
        signs=(
            Signs(
                paths=("keras.layers.ActivityRegularization",),
                keywords=("activity_regularizer",),
                together_with=(TRAINS,),
            ),
        ),
    ),
    Behaviour(
        "crossentropy",
        "Up to Keras 2.2 a cross-entropy always clips the probabilities, so a confidently wrong "
        "sample has no gradient; later, a binary one without logits adds epsilon in its log.",
        signs=(
            Signs(
                attributes=_CROSSENTROPIES,
                strings=_CROSSENTROPIES,
                paths=tuple(f"keras.losses.{name}" for name in _CROSSENTROPIES),
                together_with=(TRAINS,),
                eras=(KERAS22,),
            ),
        ),
        per_model=True,
    ),
    Behaviour(
        "hinge_labels",
        "The hinge losses take a label of 0 as 0, not as -1.",
        signs=(
            Signs(
                paths=("keras.losses.hinge", "keras.losses.squared_hinge"),
                strings=("hinge", "squared_hinge"),
            ),
        ),
        eras=eras_with(Trait.HINGE_LABELS_AS_GIVEN),
        per_model=True,
    ),
    Behaviour(
        "losses_and_metrics",
        "Losses and metrics are paired with the outputs, masked, weighted, named and ordered as in "
        "the era, and `compiled_loss`, `compiled_metrics` and `metrics_names` work.",
        signs=(
            Signs(
                attributes=("compile", "compiled_loss", "compiled_metrics", "metrics_names"),
                keywords=("sample_weight_mode",),
                bases=("keras.losses.Loss",),
                together_with=(TRAINS,),
            ),
            Signs(words=("load_model",), together_with=(TRAINS,)),
        ),
        # Keras 3's callbacks ask its own list of compiled metrics whether higher is better.
        needs=("crossentropy", "monitors"),
        per_model=True,
    ),
    Behaviour(
        "batch_logs",
        "In standalone Keras and up to TensorFlow 2.1, callbacks get each batch's own loss and its "
        "size, the old `params`, and `validation_data`.",
        signs=(
            Signs(
                attributes=("on_batch_begin", "on_batch_end", "on_train_batch_end"),
                keywords=("on_batch_begin", "on_batch_end"),
                eras=STANDALONE,
            ),
            Signs(
                attributes=("params", "validation_data"),
                together_with=(Signs(bases=("keras.callbacks.Callback",)),),
                eras=STANDALONE,
            ),
        ),
        needs=("fit_inputs", "losses_and_metrics"),
        eras=eras_with(Trait.BATCH_LOSS_IN_LOGS),
    ),
    Behaviour(
        "fit_inputs",
        "`fit`, `evaluate` and `predict` take lists, iterators, Sequences, class weights and "
        "fractional step counts, and go through the batches in the era's order.",
        signs=(
            Signs(
                attributes=("evaluate_generator", "fit_generator", "predict_generator"),
                keywords=("class_weight", "reset_metrics", "steps_per_epoch", "validation_steps"),
                words=("(fit|evaluate|predict)(_on_batch)?|(train|test)_on_batch",),
            ),
        ),
        per_model=True,
    ),
    Behaviour(
        "quick_calls",
        "A `fit` or `predict` on one small batch takes a few milliseconds, not a hundred.",
        signs=(Signs(words=("fit",), together_with=(Signs(words=("predict",)),), eras=STANDALONE),),
        needs=("fit_inputs",),
    ),
    Behaviour(
        "no_xla",
        "XLA is off unless `compile` asks for it, also on a GPU.",
        # XLA changes only the rounding, except that it lacks these or ignores their seeds.
        signs=(
            Signs(
                paths=tuple(
                    f"tensorflow.{name}"
                    for name in ("image", "numpy_function", "print", "py_function", "random")
                ),
                together_with=(TRAINS,),
            ),
        ),
        tensorflow_only=True,
        per_model=True,
    ),
    Behaviour(
        "seeds",
        "Initial weights and dropout repeat after `np.random.seed` in standalone Keras, and after "
        "`tf.random.set_seed` in tf.keras.",
        signs=(
            Signs(paths=("numpy.random.seed",), together_with=(TRAINS,), eras=STANDALONE),
            Signs(
                paths=("tensorflow.random.set_seed", "tensorflow.compat.v1.set_random_seed"),
                together_with=(TRAINS,),
                eras=TF_KERAS,
            ),
        ),
    ),
    Behaviour(
        "backend_seeds",
        "The backend's random functions take nothing from NumPy's numbers during training.",
        signs=(
            Signs(
                paths=tuple(f"keras.backend.{name}" for name in _RANDOM),
                together_with=(
                    Signs(paths=("numpy.random",)),
                    Signs(attributes=("train_on_batch",)),
                ),
            ),
        ),
        eras=STANDALONE,
        tensorflow_only=True,
    ),
    Behaviour(
        "shared_initializers",
        "Before TensorFlow 2.10, an initializer without a seed gives other values each time that "
        "it is used.",
        signs=(Signs(words=(_RANDOM_INITIALIZERS,)),),
        eras=(KERAS22, KERAS23, TF210),
    ),
    # The weights' shape now tells whether they are for samples or for steps.
    Arguments("keras.Model.compile", dropped=("sample_weight_mode",)),
    Arguments(
        "keras.losses.Loss",
        positional=("reduction", "name"),
        values={"reduction": {"auto": "sum_over_batch_size"}},
    ),
)
