from optcatalog.optimizers._description import NewLayout, OptimizerClass, Slot, TrainClass, takes

_FIRST = (
    "learning_rate_power initial_accumulator_value "
    "l1_regularization_strength l2_regularization_strength"
)

CLASS = OptimizerClass(
    "Ftrl",
    {
        "learning_rate": 0.001,
        "learning_rate_power": -0.5,
        "initial_accumulator_value": 0.1,
        "l1_regularization_strength": 0.0,
        "l2_regularization_strength": 0.0,
        "l2_shrinkage_regularization_strength": 0.0,
        "beta": 0.0,
    },
    (Slot("accumulator"), Slot("linear")),
    NewLayout({"accumulator": "_accumulators", "linear": "_linears"}, 2),
    {
        "tf2.10": takes(f"{_FIRST} name l2_shrinkage_regularization_strength beta"),
        "tf2.15": takes(f"{_FIRST} l2_shrinkage_regularization_strength beta"),
    },
    TrainClass("Ftrl", "Ftrl", (("accumulator", "linear"),)),
    skips_absent_rows=True,
)
