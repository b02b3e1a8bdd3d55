"""What code that is converted to run as Python finds in `ag__`, beside `resolve`."""

from autograph.runtime import caller_frames, calls, expressions, iterables, stand_ins, statements, text, variables

OPERATORS = (
    *(statements.if_stmt, statements.if_chain, statements.while_stmt, statements.for_stmt),
    *(statements.assert_stmt, statements.Until),
    *(expressions.if_exp, expressions.and_, expressions.or_, expressions.both, expressions.either, expressions.not_),
    *(variables.read, variables.assign, variables.subscripted),
    *(text.field, text.joined, text.template, text.remainder_in_place, text.formatting, text.raised),
    *(stand_ins.is_instance, stand_ins.type_of, stand_ins.is_boolean, bool),
    *(iterables.items_of, iterables.passes, iterables.iterating, calls.with_key),
    *(caller_frames.with_class, caller_frames.with_locals, caller_frames.with_stacklevel, caller_frames.frame_above),
)
