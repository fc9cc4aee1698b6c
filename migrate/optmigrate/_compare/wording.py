"""How a value on both sides is put into words."""


def is_in_each(old: object, new: object) -> str:
    if isinstance(old, float) and isinstance(new, float):
        digits = next((n for n in range(4, 9) if f"{old:.{n - 1}g}" != f"{new:.{n - 1}g}"), 9)
        old, new = f"{old:.{digits}g}", f"{new:.{digits}g}"
    return f"is {old} in Keras 2 and {new} in Keras 3"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
