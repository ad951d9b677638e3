"""Whether `1.024` or `1,024` is a thousand and more, or little more than one."""

import re

import numpy as np
import pandas as pd

WHOLE_NUMBER = re.compile(r"[-+]?(\d{1,3}|[1-9]\d{0,2}([.,])\d{3}(\2\d{3})*)")
"""With or without thousands separators."""
_DECIMAL = re.compile(r"[-+]?(?:(?:0|\d{4,})([.,])\d+|\d+([.,])(?:\d\d?|\d{4,}))")
_FEWEST_VALUES = 10
_TOP_ROWS = 100


def decimal_marks(cells: pd.DataFrame) -> set[str]:
    """The marks that the first rows use in a way that can only be decimal."""
    top = map(str, cells.head(_TOP_ROWS).to_numpy(object).ravel())
    return {match[1] or match[2] for cell in top if (match := _DECIMAL.fullmatch(cell.strip()))}


def _steps_over_a_thousand(plain: np.ndarray, marked: np.ndarray) -> bool:
    """As in 998, 1.003: by ratio, the marked sizes lie nearer to the plain ones as thousands."""
    if not len(plain) or not len(marked) or plain.max() <= 1000**0.5 * marked.min():
        return False
    return len(np.unique(plain)) + len(np.unique(marked)) >= _FEWEST_VALUES


def points_in_doubt(cells: pd.DataFrame) -> list[int]:
    """The columns that were parsed as decimals, but whose points may separate thousands."""
    doubtful = []
    for column, dtype in enumerate(cells.dtypes):
        if not pd.api.types.is_float_dtype(dtype):
            continue
        sizes = np.abs(cells[column].to_numpy(np.float64, na_value=np.nan))
        sizes = sizes[sizes > 0]
        if not len(sizes) or sizes.min() < 1 or sizes.max() >= 1000:
            continue
        whole = sizes == sizes.round()
        if (sizes == sizes.round(3)).all() and (
            _steps_over_a_thousand(sizes[whole], sizes[~whole])
            or "," in decimal_marks(cells.select_dtypes(exclude="number"))
        ):
            doubtful.append(column)
    return doubtful


def are_thousands(text: pd.Series) -> bool:
    """Whether a column of `WHOLE_NUMBER`s shows by itself that its marks separate thousands."""
    marks = text.str.count("[.,]")
    if marks.max() > 1:
        return True
    sizes = np.abs(text.str.replace(",", ".").to_numpy(np.float64))
    return _steps_over_a_thousand(sizes[marks == 0], sizes[marks == 1])
