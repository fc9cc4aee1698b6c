from optcatalog.optimizers._description import NewLayout, OptimizerClass, Slot, TrainClass, takes

CLASS = OptimizerClass(
    "Adagrad",
    {"learning_rate": 0.001, "initial_accumulator_value": 0.1, "epsilon": 1e-7},
    (Slot("accumulator"),),
    NewLayout({"accumulator": "_accumulators"}),
    {
        "keras2.2": takes("epsilon decay", learning_rate=0.01, initial_accumulator_value=0.0),
        "keras2.3": takes("", learning_rate=0.01, initial_accumulator_value=0.0),
        "tf2.10": takes("initial_accumulator_value epsilon name"),
        "tf2.15": takes("initial_accumulator_value epsilon"),
    },
    TrainClass("Adagrad", "Adagrad", (("accumulator",),), {"epsilon": 0.0}),
)
