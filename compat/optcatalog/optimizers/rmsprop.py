from optcatalog.optimizers._description import NewLayout, OptimizerClass, Slot, TrainClass, takes

CLASS = OptimizerClass(
    "RMSprop",
    {"learning_rate": 0.001, "rho": 0.9, "momentum": 0.0, "epsilon": 1e-7, "centered": False},
    (Slot("rms"), Slot("momentum", needs="momentum"), Slot("mg", needs="centered")),
    NewLayout(
        {"rms": "_velocities", "momentum": "_momentums", "mg": "_average_gradients"},
        names={"rms": "velocity", "mg": "average_gradient"},
    ),
    {
        "keras2.2": takes("rho epsilon decay"),
        "keras2.3": takes("rho"),
        "tf2.10": takes("rho momentum epsilon centered name"),
        "tf2.15": takes("rho momentum epsilon centered"),
    },
    TrainClass(
        "RMSProp", "RMSprop", (("rms", "momentum"), ("rms", "mg", "momentum")), {"epsilon": 1e-10}
    ),
)
