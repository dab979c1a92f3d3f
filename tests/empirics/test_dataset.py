import numpy as np

from zipf_rhm.empirics.dataset import number_rows


def test_a_few_long_sentences_are_numbered_in_lexical_order():
    rows = np.zeros((6, 500), int)
    rows[:, -1], rows[:, 7] = [0, 256, 1, 0, 0, 256], [0, 0, 0, 300, 0, 0]
    numbers, examples = number_rows(rows)
    assert numbers.tolist() == [0, 2, 1, 3, 0, 2]
    assert np.array_equal(rows[examples][numbers], rows)
