from optcatalog.optimizers._description import OptimizerClass, takes
from optcatalog.optimizers.adam import CLASS as ADAM

CLASS = OptimizerClass(
    "AdamW",
    {**ADAM.defaults, "weight_decay": 0.004},
    ADAM.slots,
    ADAM.layout,
    {
        "tf2.15": takes("weight_decay beta_1 beta_2 epsilon amsgrad"),
    },
)
