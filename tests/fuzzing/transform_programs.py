"""The random programs of `programs.py`, fitted to what can be exported and to what can be differentiated."""

import numpy as np
import programs


class _Generator(programs.Generator):
    """Each kind of expression or statement loses the templates that hold an `omitted` text, and gains `added` ones."""

    omitted = ()
    added = ()  # pairs of a kind and its templates

    def __init__(self, seed):
        super().__init__(seed)
        self.size = self.random.choice([3, 4, 5, 9])
        if self.random.random() < 0.7:  # a view that the path chooses is often refused, which tests nothing else
            self.omitted += (
                "u = {vector}",
                "v = {vector}",
                "t = {vector}",
                "w = {integers}",
                "t in m",
                "u = v",
                "v = a",
            )
        for kind, templates in self.added:
            setattr(self, kind, self._widened(getattr(self, kind), templates))

    def _widened(self, inherited, templates):
        def make(*depth):
            level = depth[0] if depth else 0
            is_added = level < 3 and self.random.random() < 0.35
            return self.pick(*templates, depth=level) if is_added else inherited(*depth)

        return make

    def pick(self, *templates, depth):
        return super().pick(
            *(each for each in templates if not any(text in each for text in self.omitted)), depth=depth
        )

    def source_of(self, statements):
        prologue = ["i = j = 1", "p, q = 0, 0.5", "u, v, w, t = a * 2, b.copy(), k.copy(), m[0] + 1", "xs = [s]"]
        body = programs.render([*map(programs.line, prologue), *statements, programs.line(self.exits[0])])
        return "\n".join(["import numpy as np", f"def program({programs.PARAMETERS}):", *body, ""])


_REBINDING = ("u = +{vector}", "v = +{vector}", "t = +{vector}", "w = +{integers}", "u = v", "v = a", "t, u = u, t")
_OVERLAPPING = ("{target}[::2] = {target}[:(len(a) + 1) // 2]", "m[{index}] = m[:, {index}]", "m[:, {index}] = m[-1]")
_RESHAPING = ("m.reshape(-1)[{index}] = {real}", "m.T[{index}] -= {vector}", "{target}[k] = +{vector}")


class Exportable(_Generator):
    """Only arithmetic that is promised bit for bit, so sums and products are of integers."""

    omitted = ("xs", "d.get", "d[{integer}", "print")
    caught = ("IndexError",)
    exits = ("return np.int64(p), np.float64(q), u.astype(float), v.astype(float), w.astype(int), t.astype(float)",)
    exits += (*exits, "raise ValueError(f'at {p}')")
    added = (
        ("simple", (*_REBINDING, *_OVERLAPPING, *_RESHAPING)),
        ("integer", ("int({integers} @ {integers})", "int({integers}.prod() % 7)", "int({integers}.max())")),
        ("integers", ("(({integers}[:, None] * {integers}) @ {integers})", "({matrix} > {real}).sum(axis=0)")),
        ("vector", ("({vector} * {vector} + {vector})", "({vector} * (1 / {real}))", "({vector} // {vector})")),
    )

    def statement(self, depth, in_loop):
        """Few kinds of `try` can be exported."""
        while True:
            statement = super().statement(depth, in_loop)
            if statement.clauses[0][0] != "try:" or self.random.random() < 0.1:
                return statement

    def arguments(self, seed):
        a, b, *others = programs.arguments(seed, self.size)
        return a, b if self.size == 3 else b.copy(), *others  # a write to arguments that overlap is refused


class Static(Exportable):
    """No size depends on data."""

    omitted = (*Exportable.omitted, "i:", ":j", "n:-1", "[a > 0]", "len({vector}[{mask}])")


class Smooth(_Generator):
    """Float64 throughout. The list `xs` holds floats, and the result is a number that depends on every variable."""

    omitted = ("float32", "xs.append({integer}", "p = xs", "xs[-1]", "in xs", "d.get", "d[{integer}", "print")
    exits = (
        "return q + xs[-1] + np.sin(u + 2 * v) @ np.cos(t + k) + np.sum(np.tanh(m + a) * b)",
        "return q * u[0] + v @ t",
        "return np.sin(m).sum() + s",
    )
    added = (
        ("simple", (*_REBINDING, *_OVERLAPPING, *_RESHAPING, "xs.append({real})", "xs[0] *= {real}", "u /= 2 + t * t")),
        ("real", ("np.sin({real})", "({vector} @ {vector})", "{vector}.sum()", "{vector}[{bounds}].prod()")),
        ("real", ("sum(xs)", "xs[0]", "np.trace({matrix})", "{vector}[{mask}].sum()", "np.std({vector} + k)", "q")),
        ("vector", ("np.tanh({vector})", "({matrix} @ {vector})", "np.cumsum({vector})", "{matrix}.mean(axis=0)")),
        ("vector", ("np.maximum({vector}, {vector})", "np.diag({matrix})", "np.roll({vector}, {integer})", "u")),
        ("matrix", ("({matrix} @ {matrix})", "np.sin({matrix})", "np.outer({vector}, {vector})")),
    )

    def arguments(self, seed):
        """Far from any tie. The layout is the same for each call, to spare compiles."""
        rng, size = np.random.default_rng(seed), self.size
        a, b, m = rng.normal(size=2 * size), rng.normal(size=size), rng.normal(size=(size, size))
        integers = rng.integers(-size, size, size), np.int64(rng.integers(0, 4))
        return a[::2] if size == 4 else a[:size], b, m.T if size == 5 else m, *integers, np.float64(rng.normal())
