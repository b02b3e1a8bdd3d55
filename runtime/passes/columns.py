"""Transposes, before a nest of loops, a matrix whose columns the nest reads again and again."""

from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.passes.aliases import Aliases
from autograph.runtime.passes.costs import trip_count, typical
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.editor import insert_before
from autograph.runtime.passes.uses import LOOPS, Uses
from autograph.runtime.passes.views import is_constant, offsets_and_moves

_LEAST_ROWS = 16
_LEAST_READS_OF_EACH = 4


def transpose_steady_matrices(graph: Graph) -> None:
    columns = [node for node in graph.body.walk() if node.op == "view" and _is_column(node)]
    if not columns:
        return
    aliases, density, uses = Aliases(graph), Density(graph), Uses(graph)
    copies: dict[tuple[Node, Value], Value] = {}
    before: dict[Node, list[Node]] = {}
    for view in columns:
        matrix, outermost, trips = view.inputs[0], None, 1
        users = [use.node for use in uses.through_views(view.outputs[0])]
        is_readable = aliases.is_sure_to_exist(matrix) and density.is_whole(matrix)
        if not is_readable or not all(user.op in ("map", "reduce") for user in users):
            continue
        for loop in uses.nest(view, matrix):
            if loop.op in LOOPS:
                if uses.is_inside(matrix, loop) or aliases.may_change(aliases.changes(loop), matrix):
                    break
                outermost, trips = loop, trips * typical([trip_count(loop)])
        if outermost is None or trips < _LEAST_READS_OF_EACH * typical(matrix.shape[1:]):
            continue
        if (outermost, matrix) not in copies:
            b = Builder(Block())
            b.location, (rows, width) = view.location, b.dims(matrix)
            copies[outermost, matrix] = b.copy(b.view(matrix, [0, 0], [((1,), width, 1), ((0,), rows, 1)]))
            before.setdefault(outermost, []).extend(b.block.nodes)
        view.inputs[:3] = copies[outermost, matrix], view.inputs[2], view.inputs[1]
        view.attrs = view.attrs | {"axes": ((1,),)}
    insert_before(graph, before)


def _is_column(view: Node) -> bool:
    matrix, (_, moves) = view.inputs[0], offsets_and_moves(view)
    if len(matrix.shape) != 2 or None in matrix.shape or len(moves) != 1:
        return False
    is_tall = typical(matrix.shape[:1]) >= _LEAST_ROWS and matrix.shape[1] != 1
    return is_tall and moves[0].along == (0,) and not is_constant(moves[0].step, 0)
