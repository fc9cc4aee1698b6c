"""Python's operators on a model's symbolic tensors."""

OPERATORS = {
    "add": ("Add", "tf.__operators__.add"),
    "sub": ("Subtract", "tf.math.subtract"),
    "mul": ("Multiply", "tf.math.multiply"),
    "truediv": ("TrueDivide", "tf.math.truediv"),
    "floordiv": ("FloorDivide", "tf.compat.v1.floor_div"),
    "mod": ("Mod", "tf.math.floormod"),
    "pow": ("Power", "tf.math.pow"),
    "matmul": ("Matmul", "tf.linalg.matmul"),
    "neg": ("Negative", "tf.math.negative"),
    "abs": ("Absolute", "tf.math.abs"),
    "eq": ("Equal", "tf.__operators__.eq"),
    "ne": ("NotEqual", "tf.__operators__.ne"),
    "lt": ("Less", "tf.math.less"),
    "le": ("LessEqual", "tf.math.less_equal"),
    "gt": ("Greater", "tf.math.greater"),
    "ge": ("GreaterEqual", "tf.math.greater_equal"),
    "getitem": ("GetItem", "tf.__operators__.getitem"),
}
"""For each: Keras 3's operation, and the function after which tf.keras named the layer."""
