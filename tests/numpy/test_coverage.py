"""The docs and the table of cases keep up with the registry."""

import re

import numpy as np
import pytest

from tests.numpy import test_draws
from tests.numpy.test_operations import TABLE
from tools import numpy_table


@pytest.mark.skipif(not np.__version__.startswith("2.4."), reason="other versions of NumPy have other names")
def test_docs_are_current():
    page = numpy_table.PAGE.read_text()
    assert page == numpy_table.updated(page), "run `python tools/numpy_table.py`"


def test_every_native_function_has_a_case():
    cases = " ".join([TABLE, *test_draws.SHARED, *test_draws.MODERN, *test_draws.LEGACY])
    rows = numpy_table.native_functions()
    del rows["Error state"]
    names = {name.rpartition(".")[2] for row in rows.values() for name in row}
    assert names - set(re.findall(r"\.(\w+)", cases)) == set()
