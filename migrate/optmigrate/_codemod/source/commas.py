"""A comma-separated list as libcst splits it, from which items can go while comments stay."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import libcst as cst


@dataclass
class CommaList:
    items: list[str]
    gaps: list[str]
    """The text before each item, and after the last."""

    @classmethod
    def split(
        cls,
        tree: cst.Module,
        nodes: Sequence[cst.Arg | cst.ImportAlias],
        first: str,
        last: str = "",
    ) -> "CommaList":
        items, gaps = [], [first]
        for node in nodes:
            gap = tree.code_for_node(node.comma) if isinstance(node.comma, cst.Comma) else ""
            bare = node.with_changes(comma=cst.MaybeSentinel.DEFAULT)
            if isinstance(node, cst.Arg):
                gap += tree.code_for_node(node.whitespace_after_arg)
                bare = bare.with_changes(whitespace_after_arg=cst.SimpleWhitespace(""))
            items.append(tree.code_for_node(bare))
            gaps.append(gap)
        gaps[-1] += last
        return cls(items, gaps)

    def remove(self, index: int) -> None:
        before, after = self.gaps[index : index + 2]
        is_last = index == len(self.items) - 1
        rest = re.sub(r"^((?:\s|#[^\r\n]*)*),", r"\1", after)
        if "#" in after:
            own_line = re.search(r"[\r\n][ \t]*$", before)
            gap = before + rest.lstrip(" \t") if own_line else before.rstrip(" \t") + rest
        elif is_last and "#" in before:
            gap = before.rstrip(" \t") + re.split(r"[\r\n]", rest)[-1]
        elif is_last:
            gap = after if index else ""
        else:
            wraps = index and re.search(r"[\r\n]", after) and not re.search(r"[\r\n]", before)
            gap = after if wraps else before
        self.gaps[index : index + 2] = [gap]
        del self.items[index]

    def append(self, item: str) -> None:
        if not self.items:
            self.gaps.append("")
        else:
            previous, tail = self.gaps[-2:]
            indent = re.search(r"(?:\r\n|\r|\n)[ \t]*$", previous)
            self.gaps.insert(-1, f",{indent.group()}" if indent and "#" not in tail else ", ")
        self.items.append(item)

    def prepend(self, item: str) -> None:
        indent = re.search(r"(?:\r\n|\r|\n)[ \t]*$", self.gaps[0])
        self.gaps.insert(1, "" if not self.items else f",{indent.group()}" if indent else ", ")
        self.items.insert(0, item)

    def __str__(self) -> str:
        return "".join(gap + item for gap, item in zip(self.gaps, [*self.items, ""], strict=True))
