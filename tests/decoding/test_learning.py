import numpy as np
import pytest

from harlab.decoding.calibration import Calibration
from harlab.decoding.choice import HeldOut
from harlab.decoding.durations import Training
from harlab.decoding.learning import learn
from harlab.decoding.outputs import Outputs
from harlab.decoding.timeline import Decoder
from harlab.metrics.calibration import calibration_error
from harlab.recording import Segment

DECODER = Decoder(list("abcd"), Calibration.uniform(4, 2, adapt=True))


def person(durations, margin, seed, offset=0, gain=1, spans=300):
    """Class `i` lasts `durations[i]` seconds, and each span has an error of its own."""
    random = np.random.default_rng(seed)
    order = np.cumsum(random.integers(1, 4, spans)) % 4
    lengths = np.array(durations)[order]
    truth = np.repeat(order, lengths)
    errors = np.repeat(random.normal(0, 0.5, (spans, 4)), lengths, 0)
    logits = margin * np.eye(4)[truth] + errors + random.normal(0, 0.7, (len(truth), 4)) + offset
    distances = random.normal(0.35, 0.05, logits.shape)
    outputs = Outputs(np.arange(len(truth)), gain * logits, 1.0, [(0, len(truth))], (), distances)
    return HeldOut(outputs, np.eye(4, dtype=bool)[truth])


def learnt(held_out, durations, new_people=True, switch_cost="auto", adapt="auto"):
    training = Training(100.0 * np.array(durations), np.full(4, 100))
    return learn(DECODER, [held_out], training, new_people, switch_cost, adapt)


def scored(calibration, held_out):
    [rows] = DECODER._replace(calibration=calibration).decode([held_out.logits])
    seconds = [round(row.end - row.start) for row in rows]
    labels = np.repeat([row.name for row in rows], seconds)
    right = labels == np.array(DECODER.names)[held_out.true.argmax(1)]
    return right.mean(), calibration_error(np.repeat([r.confidence for r in rows], seconds), right)


def test_brief_classes_get_a_lower_switch_cost_which_helps_another_person():
    durations = [1, 1, 2, 20]
    calibration, other = learnt(person(durations, 2.5, 0), durations), person(durations, 2.5, 1)
    assert calibration.switch_costs[0] < calibration.switch_costs[3] / 4
    assert scored(calibration, other)[0] > scored(DECODER.calibration, other)[0] + 0.03


@pytest.mark.parametrize(("offset", "is_kept"), [(0, False), ([2, 0, 0, -1], True)])
def test_the_standing_offset_is_removed_only_where_that_helps(offset, is_kept):
    assert learnt(person([10] * 4, 2.5, 0, offset), [10] * 4).adapt is is_kept


def test_the_training_people_s_own_time_cannot_rule_adaptation_out():
    calibration = learnt(held_out := person([10] * 4, 2.5, 0), [10] * 4, new_people=False)
    assert calibration.adapt
    assert calibration.familiarity.limit > learnt(held_out, [10] * 4).familiarity.limit + 0.1


def test_a_gain_from_one_span_changes_no_setting():
    held_out = person([10] * 4, 4, 0, offset=[1.5, 0, 0, 0], spans=24)
    start = np.flatnonzero(held_out.true[:, 1])[0]
    held_out.logits.values[start : start + 10] = [1.5, 1, -1, -1]
    calibration = learnt(held_out, [10] * 4)
    adapted = calibration.model_copy(update={"adapt": True})
    assert scored(adapted, held_out)[0] > scored(calibration, held_out)[0] + 0.03


def test_settings_that_the_user_gave_stay():
    calibration = learnt(person([1] * 4, 2.5, 0), [1] * 4, switch_cost=2, adapt=True)
    assert (calibration.switch_costs, calibration.offsets) == ((2,) * 4, (0,) * 4)
    assert calibration.adapt


@pytest.mark.parametrize(("margin", "gain"), [(1, 8), (2, 0.5)], ids=["too sure", "too unsure"])
def test_the_confidence_holds_for_another_person(margin, gain):
    held_out, other = (person([8] * 4, margin, seed, gain=gain, spans=1000) for seed in (0, 1))
    calibration = learnt(held_out, [8] * 4).model_copy(update={"familiarity": None})
    raw = calibration.model_copy(update={"slope": 1, "intercept": 0})
    assert scored(calibration, other)[1] < 0.04 < 0.1 < scored(raw, other)[1]


def test_a_rare_class_that_lies_far_off_raises_the_limit_to_itself():
    held_out = person([20, 100, 100, 100], 4, 0, spans=40)
    held_out.logits.distances[:, 0] += 0.3
    assert 0.6 < learnt(held_out, [20, 100, 100, 100]).familiarity.limit < 0.7


def test_the_limit_of_unknown_lies_just_beyond_the_held_out_people():
    familiarity = learnt(person([10] * 4, 4, 0), [10] * 4).familiarity
    assert familiarity.limit == pytest.approx(0.35 + 1.28 * 0.05 + 0.07, abs=0.006)
    np.testing.assert_allclose(familiarity.typical, 0.35, atol=0.01)


def with_embeddings(held_out, classes):
    """The embeddings show these `classes`, clearly."""
    noise = np.random.default_rng(0).normal(0, 0.2, (len(classes), 8))
    embeddings = (np.eye(8)[classes] + noise).astype(np.float32)
    return held_out._replace(logits=held_out.logits._replace(embeddings=embeddings))


def test_a_new_person_s_own_prototypes_mend_labels_and_add_no_confidence():
    held_out, other = (person([5] * 4, 1, seed) for seed in (0, 1))
    held_out, other = (with_embeddings(one, one.true.argmax(1)) for one in (held_out, other))
    calibration = learnt(held_out, [5] * 4)
    plain = calibration.model_copy(update={"prototypes": False})
    assert scored(calibration, other)[0] > 0.97 > 0.85 > scored(plain, other)[0]
    [before], [after] = (
        DECODER._replace(calibration=one).labels([other.logits]) for one in (plain, calibration)
    )
    np.testing.assert_array_equal(before.log_odds, after.log_odds)


def test_prototypes_are_left_out_where_they_cost_the_validation_people():
    held_out = person([10] * 4, 2, 0)
    lagging = np.roll(held_out.true.argmax(1), 2)
    assert not learnt(with_embeddings(held_out, lagging), [10] * 4).prototypes


def test_scattered_moments_do_not_pass_for_brief_work():
    """Four seconds at a time are labelled. Only `turn` is seen to begin and end."""
    moments = [Segment(t, t + 4, ("walk",)) for t in range(0, 2000, 100)]
    for t in range(50, 1000, 100):
        moments += [Segment(t, t + 1, ("walk",)), Segment(t + 1, t + 3, ("turn",))]
        moments += [Segment(t + 3, t + 4, ("walk",))]
    moments += [Segment(t, t + 4, ("sit",)) for t in range(1050, 2000, 100)]
    scattered = Training.of([sorted(moments)], ["walk", "turn", "sit"], 2000)
    assert scattered.seconds.tolist() == [100, 20, 40]
    walk, turn, sit = scattered.seconds / scattered.spans
    assert turn < 3 and walk > 9 and sit > 40

    whole = Training.of([sorted(moments)], ["walk", "turn", "sit"], 200)
    assert (whole.seconds / whole.spans).tolist() == [2.5, 2, 4]


def test_scattered_labels_widen_the_limit_of_unknown_work():
    held_out, training = person([9] * 4, 3, 0), Training(np.full(4, 900.0), np.full(4, 100))
    usual, wider = (
        learn(DECODER, [held_out], training._replace(are_scattered=flag), True, "auto", "auto")
        for flag in (False, True)
    )
    assert wider.familiarity.limit > usual.familiarity.limit + 0.1
