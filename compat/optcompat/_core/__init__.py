"""The OptimizerV2 base class, in layers: variables, hyperparameters, slots, then the step."""
