from optcatalog.optimizers._description import NewLayout, OptimizerClass, Slot

CLASS = OptimizerClass(
    "Lion",
    {"learning_rate": 0.0001, "beta_1": 0.9, "beta_2": 0.99},
    (Slot("momentum"),),
    NewLayout({"momentum": "_momentums"}, names={"momentum": "m"}),
)
