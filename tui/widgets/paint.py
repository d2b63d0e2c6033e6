"""Turns styled text into a line, for widgets that draw a line at a time."""

from textual.content import Content
from textual.strip import Strip
from textual.visual import Visual
from textual.widget import Widget


def paint(widget: Widget, line: Content, *components: str) -> Strip:
    """The line at the widget's width, in the theme's colours."""
    width = widget.size.width
    style = widget.get_visual_style(*components) if components else widget.visual_style
    padded = line.truncate(width, pad=True)
    strips = Visual.to_strips(widget, padded, width, 1, style, apply_selection=False)
    return (strips[0] if strips else Strip([])).adjust_cell_length(width, style.rich_style)
