"""The names that NumPy has removed since Keras 2's time, and that its programs use."""

from optcatalog.api.rows import Moved, Replaced

_RENAMED = {
    "all": "alltrue",
    "any": "sometrue",
    "asmatrix": "mat",
    "bytes_": "string_",
    "complex128": "cfloat complex_",
    "cumprod": "cumproduct",
    "float64": "float_",
    "inf": "Inf Infinity PINF infty",
    "nan": "NAN NaN",
    "prod": "product",
    "round": "round_",
    "str_": "unicode_",
    "vstack": "row_stack",
}

ROWS = (
    *(
        Moved(f"numpy.{name}", f"builtins.{name}")
        for name in ("complex", "float", "int", "object", "str")
    ),
    Moved("numpy.unicode", "builtins.str"),
    Moved("numpy.math", "math"),
    Moved("numpy.warnings", "warnings"),
    *(
        Moved(f"numpy.{old}", f"numpy.{new}")
        for new, names in _RENAMED.items()
        for old in names.split()
    ),
    *(
        Replaced(f"numpy.{name}", f"optcompat.legacy.numpy.{name}")
        for name in ("NINF", "asfarray", "asscalar", "in1d", "trapz")
    ),
)
