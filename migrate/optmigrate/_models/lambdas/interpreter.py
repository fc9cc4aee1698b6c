"""Follow straight-line bytecode with symbolic tensors in the place of its arguments."""

from collections.abc import Iterator, Sequence
from typing import Any

from optmigrate._models.context import Context
from optmigrate._models.lambdas import library
from optmigrate._models.lambdas.marshalled import Code, Unreadable

# The numbers of the instructions that are followed, from each version's `opcode` module.
_ALWAYS = {
    1: "pop", 9: "skip", 10: "skip", 11: "negate", 25: "subscript", 83: "return", 92: "unpack",
    100: "constant", 102: "tuple", 103: "list", 106: "attribute", 107: "compare", 108: "import",
    109: "import_from", 116: "global", 124: "load", 125: "store", 133: "slice", 160: "attribute",
    162: "extend",
}  # fmt: skip
_BEFORE_3_11 = {
    16: "@", 19: "**", 20: "*", 21: "/2", 22: "%", 23: "+", 24: "-", 26: "//", 27: "/", 29: "/",
    55: "+", 56: "-", 57: "*", 58: "/2", 131: "call", 136: "closure", 161: "call",
}  # fmt: skip
_INSTRUCTIONS = {
    (2, 7): {**_ALWAYS, **_BEFORE_3_11, 131: "call_pairs"},
    (3, 4): {**_ALWAYS, **_BEFORE_3_11, 131: "call_pairs"},
    (3, 6): {**_ALWAYS, **_BEFORE_3_11, 141: "call_keywords"},
    (3, 11): {
        **_ALWAYS, 0: "skip", 2: "skip", 122: "binary", 137: "closure", 149: "skip", 151: "skip",
        166: "skip", 171: "call", 172: "keywords",
    },
}  # fmt: skip
_BINARY_3_11 = {0: "+", 2: "//", 4: "@", 5: "*", 6: "%", 8: "**", 10: "-", 11: "/"}
_IN_PLACE_3_11 = 13
_COMPARISONS = "<", "<=", "==", "!=", ">", ">="


def _instructions(code: Code) -> Iterator[tuple[str, int]]:
    data, position = code.instructions, 0
    while position < len(data):
        number = data[position]
        old_width = 2 if number >= 90 else 0  # Before 3.6, only these had an argument.
        width = 1 if code.python >= (3, 6) else old_width
        argument = int.from_bytes(data[position + 1 : position + 1 + width], "little")
        position += 1 + width
        name = _INSTRUCTIONS[code.python].get(number)
        if name is None:
            raise Unreadable("it branches, loops or does more than arithmetic and calls")
        if code.python == (3, 11):
            # Python 3.12 reads this argument differently, and shows itself by a longer cache.
            if number == 106 and data[position : position + 18] == bytes(18):
                raise Unreadable("it is from Python 3.12 or later")
            if name == "global":
                argument >>= 1
            elif name == "closure":
                # Closure variables are the last of the names, so this is a negative index.
                argument -= len(code.local_names)
            elif name == "binary":
                name = _BINARY_3_11.get(argument % _IN_PLACE_3_11, "bitwise")
        yield name, argument


def follow(
    code: Code,
    inputs: Any,
    arguments: dict[str, Any],
    defaults: Sequence[Any],
    closure: Sequence[Any],
    context: Context,
) -> Any:
    parameters = code.local_names[: code.argument_count]
    local = dict(zip(reversed(parameters), reversed(defaults), strict=False))
    local |= {parameters[0]: inputs, **arguments}
    if "training" in parameters:
        raise Unreadable("it depends on the training flag")
    stack: list[Any] = []
    keywords: Sequence[str] = ()

    def take(count: int) -> list[Any]:
        return [stack.pop() for _ in range(count)][::-1]

    for name, argument in _instructions(code):
        match name:
            case "skip":
                pass
            case "return":
                return stack.pop()
            case "pop":
                stack.pop()
            case "constant":
                stack.append(code.constants[argument])
            case "load":
                stack.append(local[code.local_names[argument]])
            case "store":
                local[code.local_names[argument]] = stack.pop()
            case "closure":
                stack.append(closure[argument])
            case "global":
                stack.append(library.global_value(code.names[argument], context))
            case "import":
                package = code.names[argument]
                names = take(2)[1]
                stack.append(library.module(package if names else package.partition(".")[0]))
            case "import_from":
                stack.append(library.attribute(stack[-1], code.names[argument]))
            case "attribute":
                stack.append(library.attribute(stack.pop(), code.names[argument]))
            case "tuple":
                stack.append(tuple(take(argument)))
            case "list":
                stack.append(take(argument))
            case "extend":
                items = stack.pop()
                stack[-1] = [*stack[-1], *items]
            case "unpack":
                stack.extend(reversed(library.items(stack.pop())))
            case "slice":
                stack.append(slice(*take(argument)))
            case "subscript":
                stack.append(library.subscript(*take(2)))
            case "negate":
                stack.append(library.operate("*", stack.pop(), -1))
            case "compare":
                stack.append(library.operate(_COMPARISONS[argument], *take(2)))
            case "keywords":
                keywords = code.constants[argument]
            case "call" | "call_keywords" | "call_pairs":
                if name == "call_pairs":
                    argument, pairs = argument & 0xFF, take(2 * (argument >> 8))
                    named = dict(zip(pairs[::2], pairs[1::2], strict=True))
                else:
                    keywords = stack.pop() if name == "call_keywords" else keywords
                    named = dict(zip(keywords, take(len(keywords)), strict=True))
                    argument, keywords = argument - len(keywords), ()
                function, *positional = take(argument + 1)
                stack.append(library.call(function, positional, named, context))
            case _:
                stack.append(library.operate(name, *take(2)))
    raise Unreadable("it is damaged")
