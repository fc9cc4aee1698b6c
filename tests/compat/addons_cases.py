"""Addons' optimizers, given a namespace that holds them, one of legacy classes, and Keras."""

STEPS = 12


def _falling(keras):
    return keras.optimizers.schedules.ExponentialDecay(0.2, 2, 0.5, staircase=True)


CASES = {
    "AdamW": lambda a, old, keras: a.AdamW(0.1, 0.01, amsgrad=True, decay=0.1),
    "AdamW-schedule": lambda a, old, keras: a.AdamW(_falling(keras), 0.01),
    "AdamW-excluded": lambda a, old, keras: a.AdamW(0.1, exclude_from_weight_decay=["kernel:0$"]),
    "SGDW": lambda a, old, keras: a.SGDW(0.1, 0.01),
    "SGDW-nesterov": lambda a, old, keras: a.SGDW(0.1, 0.01, 0.8, True),
    "extended": lambda a, old, keras: a.extend_with_decoupled_weight_decay(old.Nadam)(0.1),
    "LAMB": lambda a, old, keras: a.LAMB(0.05, weight_decay=0.3, decay=0.1),
    "LAMB-excluded": lambda a, old, keras: a.LAMB(
        0.05, weight_decay=0.3, exclude_from_weight_decay=["kernel"]
    ),
    "LAMB-unadapted": lambda a, old, keras: a.LAMB(exclude_from_layer_adaptation=["embed"]),
    "RectifiedAdam": lambda a, old, keras: a.RectifiedAdam(0.01, beta_2=0.9),
    "RectifiedAdam-all": lambda a, old, keras: a.RectifiedAdam(
        0.01, 0.8, 0.9, 1e-5, _falling(keras), True, 4.5, 9, 0.3, 0.002
    ),
    "Ranger": lambda a, old, keras: a.Lookahead(a.RectifiedAdam(0.01, beta_2=0.9), 5, 0.4),
    "Lookahead-named": lambda a, old, keras: a.Lookahead("nadam", 3),
    "Lookahead-decayed": lambda a, old, keras: a.Lookahead(a.SGDW(0.1, 0.01, 0.5, clipvalue=0.1)),
}
