"""The callbacks' old arguments and behaviour."""

from optcatalog.api.rows import Arguments, Behaviour, Signs
from optcatalog.eras import KERAS22, KERAS23, STANDALONE, TF210, TF_KERAS

_MONITORS = tuple(
    f"keras.callbacks.{name}" for name in ("EarlyStopping", "ModelCheckpoint", "ReduceLROnPlateau")
)
_RATE_SETTERS = ("keras.callbacks.LearningRateScheduler", "keras.callbacks.ReduceLROnPlateau")
CHECKPOINT_ORDER = ("filepath", "monitor", "verbose", "save_best_only", "save_weights_only", "mode")

ROWS = (
    Behaviour(
        "monitors",
        'EarlyStopping restores the best weights only if it stops, `mode="auto"` goes by the '
        "monitor's name, and ModelCheckpoint has `period` and never saves an unmeasured model as "
        "the best.",
        signs=(
            Signs(
                keywords=("baseline", "load_weights_on_restart", "period", "restore_best_weights"),
                words=("monitor|EarlyStopping",),
                together_with=(Signs(paths=_MONITORS),),
            ),
            Signs(bases=_MONITORS),
        ),
    ),
    Behaviour(
        "callback_attributes",
        "A callback may assign `self.model`, and need not call `super().__init__()`.",
        signs=(
            Signs(
                assigned=("model",),
                attributes=("validation_data",),
                together_with=(Signs(bases=("keras.callbacks.Callback",)),),
            ),
        ),
    ),
    Behaviour(
        "logged_lr",
        "Callbacks that set the learning rate log it as `lr`.",
        signs=(Signs(strings=("lr",), together_with=(Signs(paths=_RATE_SETTERS),)),),
    ),
    Behaviour("tensor_rates", "A LearningRateScheduler's function may return a tensor."),
    Behaviour(
        "csv_columns",
        "CSVLogger writes no empty `val_` columns for a run without validation.",
        signs=(Signs(paths=("keras.callbacks.CSVLogger",)),),
        eras=(KERAS22, KERAS23, TF210),
    ),
    Behaviour(
        "backups",
        "BackupAndRestore takes a model that is not built, and deletes only its own files. A "
        "backup of Keras 2 is resumed under `run`, and is an error elsewhere.",
        signs=(Signs(paths=("keras.callbacks.BackupAndRestore",)),),
        eras=TF_KERAS,
    ),
    Arguments("keras.callbacks.ReduceLROnPlateau", renamed={"epsilon": "min_delta"}),
    Arguments(
        "keras.callbacks.ModelCheckpoint", positional=(*CHECKPOINT_ORDER, "period"), eras=STANDALONE
    ),
    Arguments(
        "keras.callbacks.ModelCheckpoint",
        positional=(*CHECKPOINT_ORDER, "save_freq", "options", "initial_value_threshold"),
        dropped=("options",),
        eras=TF_KERAS,
    ),
    Arguments(
        "keras.callbacks.BackupAndRestore",
        positional=("backup_dir", "save_freq", "delete_checkpoint", "save_before_preemption"),
        refused={"save_before_preemption": "Back up more often, with save_freq=."},
        eras=TF_KERAS,
    ),
    Arguments(
        "keras.callbacks.LambdaCallback",
        positional=(
            *("on_epoch_begin", "on_epoch_end", "on_batch_begin", "on_batch_end"),
            *("on_train_begin", "on_train_end"),
        ),
    ),
    Arguments(
        "keras.callbacks.ProgbarLogger",
        positional=("count_mode", "stateful_metrics"),
        dropped=("count_mode", "stateful_metrics"),
    ),
    Arguments(
        "keras.callbacks.TensorBoard",
        dropped=("batch_size", "write_grads", "embeddings_layer_names", "embeddings_data"),
    ),
    Arguments(
        "keras.callbacks.TensorBoard",
        positional=(
            *("log_dir", "histogram_freq", "batch_size", "write_graph", "write_grads"),
            *("write_images", "embeddings_freq", "embeddings_layer_names", "embeddings_metadata"),
            *("embeddings_data", "update_freq"),
        ),
        eras=STANDALONE,
    ),
)
