"""The names that NumPy has removed since Keras 2's time, and that its programs use."""

from optcatalog.api.rows import Moved, Replaced

_RENAMED = {
    "all": "alltrue",
    "any": "sometrue",
    "asmatrix": "mat",
    "bool_": "bool8",
    "bytes_": "bytes0 string_",
    "char.chararray": "chararray",
    "char.compare_chararrays": "compare_chararrays",
    "clongdouble": "clongfloat longcomplex",
    "complex64": "singlecomplex",
    "complex128": "cfloat complex_",
    "cumprod": "cumproduct",
    "float64": "float_",
    "inf": "Inf Infinity PINF infty",
    "intp": "int0",
    "lib.npyio.DataSource": "DataSource",
    "longdouble": "longfloat",
    "nan": "NAN NaN",
    "object_": "object0",
    "prod": "product",
    "round": "round_",
    "str_": "str0 unicode_",
    "uintp": "uint0",
    "void": "void0",
    "vstack": "row_stack",
}
_EXCEPTIONS = """
    AxisError ComplexWarning ModuleDeprecationWarning RankWarning TooHardError
    VisibleDeprecationWarning
"""
_OURS = """
    NINF NZERO PZERO alen asfarray asscalar cast find_common_type in1d issctype issubclass_
    issubsctype maximum_sctype msort nbytes obj2sctype sctype2char sctypes trapz
"""

ROWS = (
    *(Moved(f"numpy.{name}", f"numpy.exceptions.{name}") for name in _EXCEPTIONS.split()),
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
    *(Replaced(f"numpy.{name}", f"optcompat.legacy.numpy.{name}") for name in _OURS.split()),
)
