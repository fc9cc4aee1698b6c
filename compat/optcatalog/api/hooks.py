"""What becomes of a method of Keras 2's classes that a subclass overrides.

`releases/hooks` lists those that Keras 2 used. One that Keras 3 does not use, and that is not
named here, is an error when the subclass is instantiated.
"""

import re

BASES = ("Callback", "Layer", "Loss", "Metric", "Model", "Wrapper")

CALLED = """
    _get_noise_shape finalize_state non_trainable_variables non_trainable_weights reset_states
    trainable_variables trainable_weights
""".split()
"""By the shims. So is `_add_variable_with_custom_getter`, which was TensorFlow's."""

_HARMLESS = {
    "They only check, or raise.": r"""
        _?(assert|check|disallow|raise|validate)_\w+ _variable_creator _warn
    """,
    "They give names, statistics or a description.": r"""
        _get_cell_name _get_unnested_name_scope _init_set_name _instrument_layer_creation
        _name_scope _set_name_scope _updated_config compute_output_signature get_weight_paths
        to_yaml
    """,
    "They are about Keras 2's SavedModel.": r"""
        _trackable_saved_model_saver _use_input_spec_as_call_signature save_spec
    """,
    "They spare work, or tell what Keras 3 finds out by itself.": r"""
        _implements_\w+_batch_hooks _create_non_trackable_mask_cache _dynamic _expects_\w+_arg
        _init_call_fn_args _compute_dtype _dtype built dynamic stateful uses_learning_phase
    """,
    "They collect updates and losses, which now reach the model by themselves.": r"""
        add_update get_losses_for get_updates_for state_updates updates
    """,
    "They are for the program to call.": r"""
        (evaluate|fit|predict)_generator get_(in|out)put(_shape)?_at (in|out)put_shape
        inbound_nodes model predict_proba zero_state [gs]et_weights
    """,
}
_PATTERN = "|".join(word for words in _HARMLESS.values() for word in words.split())

WAY_OUT = (
    "Move what it does into `build`, `call` or `train_step`. If the class is written for Keras 3, "
    "name its package in `optcompat.install(keras3=[...])`."
)


def is_called_or_harmless(name: str) -> bool:
    return name in CALLED or re.fullmatch(_PATTERN, name) is not None
