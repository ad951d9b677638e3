from pathlib import Path

import pytest

from harlab.cli import display


@pytest.mark.parametrize(("most_rows", "printed"), [(20, 20), (25, 25), (None, 25)])
def test_a_shortened_table_says_what_is_left_out_and_where_it_is(capsys, most_rows, printed):
    cells = [["worker", "advice"], *([f"p{n}", "the right knee bends less"] for n in range(25))]
    display.report([cells], [], Path("run"), most_rows)
    out = capsys.readouterr().out
    assert out.count("the right knee") == printed
    assert ("... and 5 more; the report has all." in out) == (printed < 25) == ("more;" in out)
