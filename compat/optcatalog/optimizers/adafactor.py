from optcatalog.optimizers._description import NewLayout, OptimizerClass, Slot

CLASS = OptimizerClass(
    "Adafactor",
    {
        "learning_rate": 0.001,
        "beta_2_decay": -0.8,
        "epsilon_1": 1e-30,
        "epsilon_2": 1e-3,
        "clip_threshold": 1.0,
        "relative_step": True,
    },
    (Slot("r"), Slot("c"), Slot("v")),
    NewLayout({"r": "_r", "c": "_c", "v": "_v"}, 3),
)
