import numpy as np
import pytest
from advice import follow_advice
from samples import recording_of

from harlab.errors import HarlabError

NOON = 1710504000  # 2024-03-15 12:00:00 UTC


def stream(start, seconds=600):
    return {"time": start + np.arange(seconds + 1), "a": 1}


def test_zero_is_the_earliest_sample_of_any_stream_even_one_not_loaded(tmp_path):
    recording = recording_of(tmp_path, {"a.csv": stream(NOON + 7), "b.csv": stream(NOON)})
    assert recording.streams["a"].load().times[0] == 7


def test_elapsed_times_are_taken_as_they_are(tmp_path):
    assert recording_of(tmp_path, {"a.csv": stream(90)}).streams["a"].load().times[0] == 90


@pytest.mark.parametrize(
    ("times", "description"),
    [
        ("10,20", None),
        (f"{NOON + 10}000,{NOON + 20}000", None),
        ("2024-03-15T21:00:10+09:00,2024-03-15T21:00:20+09:00", None),
        ("2024-03-15 13:00:10,2024-03-15 13:00:20", "timezone: Europe/Berlin"),
        ("10000,20000", "labels: {time_unit: ms}"),
    ],
)
def test_labels_in_any_kind_of_time_land_on_the_same_seconds(tmp_path, times, description):
    files = {"a.csv": stream(NOON), "labels.csv": f"Start Time,End Time,Activity\n{times},saw\n"}
    [span] = recording_of(tmp_path, files, description).spans()
    assert (span.start, span.end, span.values["label"]) == (10, 20, "saw")


@pytest.mark.parametrize("seconds", [600, 5 * 3600])
def test_local_time_read_as_utc_names_both_ranges_and_the_time_zone(tmp_path, seconds):
    end = np.datetime64(NOON + 7200 + seconds, "s")
    files = {
        "a.csv": stream(NOON, seconds),
        "labels.csv": f"start,end,label\n2024-03-15 14:00,{end},x\n",
    }
    with pytest.raises(HarlabError, match=r"14:00:00 .* 12:00:00 UTC .* about 2 h.*timezone"):
        recording_of(tmp_path, files).spans()


def test_labels_that_miss_the_signal_name_both_ranges(tmp_path):
    files = {"a.csv": stream(0, 60), "labels.csv": "start,end,label\n0,5000,x\n5000,9000,y\n"}
    with pytest.raises(
        HarlabError, match="from 0 s to 9000 s, but the signal runs from 0 s to 60 s"
    ):
        recording_of(tmp_path, files).spans()


def test_streams_in_local_time_and_utc_are_not_mixed_in_silence(tmp_path):
    files = {
        "a.csv": stream(NOON),
        "b.csv": "time,a\n2024-03-15 13:00:00,1\n2024-03-15 13:10:00,1\n",
    }
    with pytest.raises(HarlabError, match=r"about 1 h.*timezone"):
        recording_of(tmp_path, files).streams["a"].load()


def test_offset_and_drift_correct_one_streams_clock(tmp_path):
    description = "recordings: {p1/r1: {clocks: {b: {offset: -2, drift_ppm: 1000}}}}"
    recording = recording_of(
        tmp_path, {"a.csv": stream(NOON), "b.csv": stream(NOON + 2)}, description
    )
    assert recording.streams["b"].load().times[[0, -1]] == pytest.approx([0, 600.6])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("start,end,label\n1,2,a\n5,4,b\n", "line 3, column end: '4' lies before"),
        ("start,label\n1,a\n", "needs start, end and label"),
        ("start,end,label\n2024-03-15 12:00,2024-03-15 12:01,a\n", "count elapsed seconds"),
    ],
)
def test_bad_labels_are_refused_with_their_cause(tmp_path, labels, message):
    with pytest.raises(HarlabError, match=message):
        recording_of(tmp_path, {"a.csv": stream(0), "labels.csv": labels}).spans()


def test_labels_that_look_like_missing_values_or_numbers_stay_text(tmp_path):
    labels = "start,end,label\n0,1,null\n1,2,NA\n2,3,007\n"
    spans = recording_of(tmp_path, {"a.csv": stream(0), "labels.csv": labels}).spans()
    assert [span.values["label"] for span in spans] == ["null", "NA", "007"]


@pytest.mark.parametrize("other", ["labels.csv", "b.csv"])
def test_local_time_that_overlaps_epoch_time_still_needs_the_zone(tmp_path, other):
    local = np.datetime64("2024-03-15T13:00") + np.arange(300)  # noon in UTC
    files = {
        "labels.csv": f"start,end,label\n{NOON + 7200},{NOON + 9000},saw\n",
        "b.csv": stream(NOON + 7200),
    }
    with pytest.raises(HarlabError, match="timezone") as refusal:
        recording = recording_of(tmp_path, {"a.csv": {"time": local, "a": 1}, other: files[other]})
        recording.spans(), recording.origin()
    recording = follow_advice(tmp_path, refusal)
    starts = [span.start for span in recording.spans()] or recording.streams["b"].load().times
    assert starts[0] == 7200
