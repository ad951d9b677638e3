from harlab.movement import cycles


def job(text):
    return [(name, 2.0 * n, 2.0 * n + 2) for n, name in enumerate(text)]


def test_cycles_are_marked_by_the_step_that_never_repeats_and_departures_are_counted():
    trainee = job("abaMcdabMdcbMcdababMcdabM")
    assert cycles.best_cycle_step([trainee]) == "M"
    trainee_cycles = cycles.cycles_of([trainee], "M")
    assert (trainee_cycles.number, trainee_cycles.seconds) == (5, [10, 8, 14, 10])
    standard = cycles.standard_order(cycles.cycles_of([job("abMcd" * 4)], "M").orders)
    assert standard == list("Mcdab")
    counts = cycles.departures(trainee_cycles, standard)
    assert (counts["skipped"], counts["repeated"], counts["out of order"].total()) == (
        {"a": 1},
        {"a": 1, "b": 1},
        1,
    )


def test_a_cycle_is_not_timed_across_not_worn_nor_blamed_for_unknown_work():
    names = {"?": "unknown", "-": "not worn"}
    shift = job("MabM?bMa---bMa?abMbM")
    steps = [step for step in shift if step[0] not in names]
    marks = [(names[name], start, end) for name, start, end in shift if name in names]
    worked = cycles.cycles_of([steps], "M", [marks])
    assert (worked.number, worked.seconds) == (6, [6, 6, 10, 4])
    counts = cycles.departures(worked, list("Mab"))
    assert (counts["skipped"], counts["repeated"]) == ({"a": 1}, {})


def test_one_swap_is_blamed_on_one_step_whatever_else_a_cycle_holds():
    worked = cycles.cycles_of([job("MacbdMacbMcbdMacbdM")], "M")
    assert cycles.departures(worked, list("Mabcd"))["out of order"] == {"c": 4}
