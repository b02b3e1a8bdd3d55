import functools

import pytest

import autograph as ag


@pytest.fixture(params=["numpy", "native"])
def stage(request):
    return functools.partial(ag.function, backend=request.param)
