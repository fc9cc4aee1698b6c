from optcatalog.optimizers._description import NewLayout, OptimizerClass, Slot, takes

CLASS = OptimizerClass(
    "Nadam",
    {
        "learning_rate": 0.001,
        "beta_1": 0.9,
        "beta_2": 0.999,
        "epsilon": 1e-7,
        "schedule_decay": 0.004,
    },
    (Slot("m"), Slot("v")),
    NewLayout({"m": "_momentums", "v": "_velocities"}, 2),
    {
        "keras2.2": takes("beta_1 beta_2 epsilon schedule_decay", learning_rate=0.002),
        "keras2.3": takes("beta_1 beta_2", learning_rate=0.002),
        "tf2.10": takes("beta_1 beta_2 epsilon name"),
        "tf2.15": takes("beta_1 beta_2 epsilon"),
    },
    decay_means="schedule_decay",
    has_momentum_product=True,
    skips_absent_rows=True,
)
