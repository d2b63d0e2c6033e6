"""What feeds a table or a column, or what it feeds."""

from textual.app import ComposeResult

from tui.lists.lineage import LineageTree
from tui.messages import Walk
from tui.screens.page import PageScreen


class LineageScreen(PageScreen):
    def __init__(self, walk: Walk) -> None:
        super().__init__()
        self._walk = walk

    def body(self) -> ComposeResult:
        yield LineageTree(self._walk)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_here = action == "walk" and (self.node, *parameters) == self._walk
        return not is_here and action != "table" and super().check_action(action, parameters)
