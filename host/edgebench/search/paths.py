"""Ways to spend latency: each is a path of ever cheaper shapes, every one of which can be cut from the one before."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from edgebench.compress.pruning.allocation import nearest_width
from edgebench.compress.pruning.damage import Damage
from edgebench.compress.pruning.groups import Group
from edgebench.search.shapes import Shape
from edgebench.search.space import Space

Cost = Callable[[Shape], float]

# A removed block's harm is measured before any refit, and a narrowed layer's is predicted for after it.
BLOCK_DISCOUNT = 0.25
STRIDES = (1, 2, 4)  # Where one step saves nothing, because it stays within a kernel's tile, a longer one may.
UNIFORM_STEPS = 48


def search_paths(space: Space, damage: Damage, cost: Cost) -> dict[str, list[Shape]]:
    """By name, the likeliest first."""
    groups = [group for group in space.groups if group.name in damage.widths]
    inner = [group for group in groups if not group.residual]
    # A block's harm is only guessed, so removing blocks is a way of its own, which the probes judge.
    narrowing = dataclasses.replace(damage, blocks={})
    paths = {"guided": _greedy(Shape(), groups, narrowing, cost)}
    for size in space.sizes[:1]:
        paths[f"{size[0]}px"] = _greedy(Shape(size=size), groups, narrowing, cost)
    if damage.blocks:
        paths["blocks"] = _greedy(Shape(), groups, damage, cost)
    paths["uniform"] = _uniform(groups)
    if inner != groups:
        paths["inner"] = _greedy(Shape(), inner, narrowing, cost)
    for size in space.sizes[1:]:
        paths[f"{size[0]}px"] = _greedy(Shape(size=size), groups, narrowing, cost)
    listed = {name: [shape for shape in path if shape != Shape()] for name, path in paths.items()}
    return {name: shapes for name, shapes in listed.items() if shapes}


def _uniform(groups: Sequence[Group]) -> Iterator[Shape]:
    for step in range(UNIFORM_STEPS - 1, 0, -1):
        widths = {group: nearest_width(group, group.width * step / UNIFORM_STEPS, None) for group in groups}
        yield Shape(widths={group.name: width for group, width in widths.items() if width < group.width})


def _greedy(shape: Shape, groups: Sequence[Group], damage: Damage, cost: Cost) -> Iterator[Shape]:
    """Always take the cut that does the least harm for the time that it saves."""
    while True:
        yield shape
        now = cost(shape)
        savings = ((now - cost(cut), harm, cut) for harm, cut in _cuts(shape, groups, damage))
        options = [(harm / saved, cut) for saved, harm, cut in savings if saved > 0]
        if not options:
            return
        shape = min(options, key=lambda option: option[0])[1]


def _cuts(shape: Shape, groups: Sequence[Group], damage: Damage) -> Iterator[tuple[float, Shape]]:
    done = {group.name: damage.widths[group.name][shape.widths.get(group.name, group.width)] for group in groups}
    for group in groups:
        narrower = [width for width in group.legal_widths(None) if width < shape.widths.get(group.name, group.width)]
        for width in (narrower[-stride] for stride in STRIDES if stride <= len(narrower)):
            cut = shape.model_copy(update={"widths": shape.widths | {group.name: width}})
            yield damage.widths[group.name][width] - done[group.name], cut
    for block, harm in damage.blocks.items():
        if not shape.removes(block):
            already = sum(part for name, part in done.items() if name.startswith(f"{block}."))
            yield max(harm * BLOCK_DISCOUNT - already, 0), shape.model_copy(update={"blocks": (*shape.blocks, block)})
