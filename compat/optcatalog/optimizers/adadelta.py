from optcatalog.optimizers._description import NewLayout, OptimizerClass, Slot, TrainClass, takes

CLASS = OptimizerClass(
    "Adadelta",
    {"learning_rate": 0.001, "rho": 0.95, "epsilon": 1e-7},
    (Slot("accum_grad"), Slot("accum_var")),
    NewLayout(
        {"accum_grad": "_accumulated_grads", "accum_var": "_accumulated_delta_vars"},
        2,
        {"accum_grad": "accumulated_grad", "accum_var": "accumulated_delta_var"},
    ),
    {
        "keras2.2": takes("rho epsilon decay", learning_rate=1.0),
        "keras2.3": takes("rho", learning_rate=1.0),
        "tf2.10": takes("rho epsilon name"),
        "tf2.15": takes("rho epsilon"),
    },
    TrainClass("Adadelta", "Adadelta", (("accum_grad", "accum_var"),), {"epsilon": 1e-8}),
    skips_absent_rows=True,
)
