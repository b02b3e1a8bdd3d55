"""Runs the chunks of a loop on several cores.

    def body(task, chunk, captured):
        data, size = captured          # the same values, as the task function sees them
        ...                            # emit into `task`; it returns by itself afterwards

    emit_parallel(fn, count, [data, size], body)

runs `body` once for each `chunk` in `range(count)`, and goes on when all have finished and their writes are visible.

- The caller works too. Each thread starts on its own contiguous share of the chunks, the same share each time, and
  then takes what others have not begun. Two to four chunks a thread balance well.
- One chunk, a call from within a task, or a call while another thread has the pool, runs on the caller alone.
- Handing out work costs a few cache misses while the workers spin, and a system call once they have gone to sleep.
- A task runs without the GIL and has no status: it reports through memory.
- A result must not depend on the number of threads. So a floating-point reduction takes its chunks from the sizes
  alone, and combines their results in order. Other loops may consult `thread_count()`.

`emit_parallel_for` is the call beneath, for a task function `void (ptr context, i64 chunk)` made by other means.
"""

from autograph.runtime.native.threads.outline import emit_parallel
from autograph.runtime.native.threads.pacing import Pacer
from autograph.runtime.native.threads.pool import decline_help, emit_parallel_for, thread_count, uses_threads

__all__ = ["Pacer", "decline_help", "emit_parallel", "emit_parallel_for", "thread_count", "uses_threads"]
