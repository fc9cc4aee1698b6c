from optcatalog.optimizers._description import NewLayout, OptimizerClass, Slot, TrainClass, takes

CLASS = OptimizerClass(
    "Adam",
    {"learning_rate": 0.001, "beta_1": 0.9, "beta_2": 0.999, "epsilon": 1e-7, "amsgrad": False},
    (Slot("m"), Slot("v"), Slot("vhat", needs="amsgrad")),
    NewLayout({"m": "_momentums", "v": "_velocities", "vhat": "_velocity_hats"}, 2),
    {
        "keras2.2": takes("beta_1 beta_2 epsilon decay amsgrad"),
        "keras2.3": takes("beta_1 beta_2 amsgrad"),
        "tf2.10": takes("beta_1 beta_2 epsilon amsgrad name"),
        "tf2.15": takes("beta_1 beta_2 epsilon amsgrad"),
    },
    TrainClass("Adam", "Adam", (("m", "v"),), {"epsilon": 1e-8}),
)
