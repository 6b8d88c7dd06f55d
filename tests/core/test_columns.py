import numpy as np
import pytest

from corehours.core.columns import distinct_rows


@pytest.mark.parametrize("columns", [1, 3, 12])
@pytest.mark.parametrize("values", [range(300), [-1, 0, 2**62], [0.5, 1.0, 7.0], [4]])
def test_distinct_rows_are_numbered_as_they_first_appear(columns, values):
    random = np.random.default_rng(0)
    # Twelve columns of 300 values have more combinations than 64 bits can number.
    table = random.choice(values, (200, columns))[random.integers(0, 200, 400)]
    numbers = {}
    expected = [numbers.setdefault(tuple(row), len(numbers)) for row in table]
    examples, codes = distinct_rows((column.copy() for column in table.T), len(table))
    assert codes.tolist() == expected
    assert (table[examples][codes] == table).all()
