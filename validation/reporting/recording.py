"""A figure drawn once and saved in several formats: deciding what to draw is most of the work."""

import io
from collections.abc import Callable
from typing import Any

from matplotlib.artist import Artist
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Transform

POINTS_IN_AN_INCH = 72

Stroke = Callable[[RendererBase, GraphicsContextBase, Affine2D], None]


def fixed(transform: Transform) -> Affine2D:
    """A copy that no later drawing changes. What reaches a renderer is always affine."""
    return Affine2D(transform.get_matrix())


class Recorder(RendererBase):
    """Keeps every stroke, in points. Its base class turns text into outlines.

    That suits a PDF: journals refuse Type 3 fonts, and embedding a TrueType font costs more than a figure.
    """

    def __init__(self) -> None:
        super().__init__()
        self.strokes: list[tuple[GraphicsContextBase, Stroke]] = []

    def flipy(self) -> bool:
        return False

    def keep(self, gc: GraphicsContextBase, stroke: Stroke) -> None:
        copy = self.new_gc()
        copy.copy_properties(gc)
        self.strokes.append((copy, stroke))

    def draw_path(
        self, gc: GraphicsContextBase, path: Path, transform: Transform, rgbFace: Any = None
    ) -> None:
        place = fixed(transform)
        self.keep(gc, lambda target, pen, scale: target.draw_path(pen, path, place + scale, rgbFace))

    def draw_markers(
        self,
        gc: GraphicsContextBase,
        marker_path: Path,
        marker_trans: Transform,
        path: Path,
        trans: Transform,
        rgbFace: Any = None,
    ) -> None:
        size, place = fixed(marker_trans), fixed(trans)
        self.keep(
            gc,
            lambda target, pen, scale: target.draw_markers(
                pen, marker_path, size + scale, path, place + scale, rgbFace
            ),
        )


class Recording(Artist):
    def __init__(self, figure: Figure) -> None:
        super().__init__()
        self.size, recorder = figure.get_size_inches(), Recorder()
        figure.set_dpi(POINTS_IN_AN_INCH)
        figure.draw(recorder)
        self.strokes = recorder.strokes

    def draw(self, renderer: RendererBase) -> None:
        scale = Affine2D().scale(float(renderer.points_to_pixels(1)))  # type: ignore[arg-type]
        for gc, stroke in self.strokes:
            pen = renderer.new_gc()
            pen.copy_properties(gc)
            if (clip := gc.get_clip_rectangle()) is not None:
                pen.set_clip_rectangle(clip.transformed(scale))
            stroke(renderer, pen, scale)
            pen.restore()

    def saved(self, **options: Any) -> bytes:
        """The file that `Figure.savefig` writes with these options."""
        page, file = Figure(tuple(self.size), frameon=False), io.BytesIO()
        page.artists.append(self)
        page.savefig(file, **options)
        return file.getvalue()
