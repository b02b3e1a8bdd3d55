"""The order of the passes."""

from autograph.runtime.graph.dead_code import remove_dead_code
from autograph.runtime.graph.ir import Graph
from autograph.runtime.passes.columns import transpose_steady_matrices
from autograph.runtime.passes.containers import unbox_containers
from autograph.runtime.passes.costs import Costs
from autograph.runtime.passes.dead_stores import remove_dead_stores
from autograph.runtime.passes.departures import sink_departures
from autograph.runtime.passes.fusion import Fusion
from autograph.runtime.passes.independence import Independence
from autograph.runtime.passes.invariants import Invariants
from autograph.runtime.passes.jamming import jam_rows
from autograph.runtime.passes.kernels import Terms
from autograph.runtime.passes.lookahead import plan_lookahead
from autograph.runtime.passes.masks import Masks
from autograph.runtime.passes.overflows import simplify_overflow_checks
from autograph.runtime.passes.overlapping import expand_exact_assignments
from autograph.runtime.passes.paired_products import pair_products
from autograph.runtime.passes.promotion import promote_elements
from autograph.runtime.passes.receivers import bypass_receivers
from autograph.runtime.passes.recurrences import carry_stored_elements
from autograph.runtime.passes.remainders import simplify_remainders
from autograph.runtime.passes.reuse import Reuse
from autograph.runtime.passes.rolls import find_rolls
from autograph.runtime.passes.rows import Rows, is_large
from autograph.runtime.passes.scalar_loops import vectorise_scalar_loops
from autograph.runtime.passes.selects import select_short_branches
from autograph.runtime.passes.sharing import Sharing
from autograph.runtime.passes.unrolling import unroll_tiny_loops
from autograph.runtime.passes.usual_indices import branch_on_usual_indices
from autograph.runtime.passes.wavefronts import fill_tables_by_wavefronts


def _tidy(graph: Graph) -> None:
    Sharing(graph).run()
    remove_dead_code(graph)


def optimise(graph: Graph, costs: Costs) -> None:
    """Afterwards the elements of arrays are touched only by `kernel`, `matmul`, `load` and `store` nodes."""
    bypass_receivers(graph)
    unbox_containers(graph)
    expand_exact_assignments(graph)
    Sharing(graph).run()  # first, so that equal masks and sizes are one value
    if any(node.op in ("compress", "place") for node in graph.body.walk()):
        Masks(graph).run()
    simplify_overflow_checks(graph)
    remove_dead_code(graph)  # a dead use would keep an array from fusing
    if unroll_tiny_loops(graph):
        _tidy(graph)
    if pair_products(graph):
        remove_dead_code(graph)
    if select_short_branches(graph, costs):
        _tidy(graph)
    Invariants(graph, costs).run()
    if any(node.op == "store" for node in graph.body.walk()):
        promote_elements(graph)
    if vectorise_scalar_loops(graph, costs):
        remove_dead_code(graph)
    if fill_tables_by_wavefronts(graph, costs):
        remove_dead_code(graph)
    if jam_rows(graph):
        _tidy(graph)
    sink_departures(graph)
    transpose_steady_matrices(graph)
    simplify_remainders(graph)
    find_rolls(graph, costs)
    terms = Terms()
    Fusion(graph, costs, terms).run()
    remove_dead_stores(graph)
    carry_stored_elements(graph)
    while any(map(is_large, graph.body.walk())) and Rows(graph, terms).run():
        remove_dead_stores(graph)
    if any(node.op == "kernel" for node in graph.body.walk()):
        Reuse(graph, terms).run()
    if any(node.op == "for" for node in graph.body.walk()):
        independence = Independence(graph, costs)
        independence.run()
        plan_lookahead(graph, costs, independence)
    branch_on_usual_indices(graph.body)
