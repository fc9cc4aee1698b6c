from optcatalog.optimizers._description import NewLayout, OptimizerClass, Slot, TrainClass, takes

CLASS = OptimizerClass(
    "SGD",
    {"learning_rate": 0.01, "momentum": 0.0, "nesterov": False},
    (Slot("momentum", needs="momentum"),),
    NewLayout({"momentum": "momentums"}, names={"momentum": "m"}),
    {
        "keras2.2": takes("momentum decay nesterov"),
        "keras2.3": takes("momentum nesterov"),
        "tf2.10": takes("momentum nesterov name"),
        "tf2.15": takes("momentum nesterov"),
    },
    TrainClass("Momentum", "SGD", (("momentum",),)),
)
