import pytest
from samples import write, write_ramps, write_video

from harlab.datasets import open_dataset
from harlab.errors import HarlabError


@pytest.mark.parametrize(
    ("inside", "names"),
    [
        ("", ["p1/r0", "p2/r0"]),
        ("p2", ["p2/r0"]),
        ("p2/r0", ["p2/r0"]),
        ("p2/r0/clock.csv", ["p2/r0"]),
    ],
)
def test_any_level_of_the_folder_opens_with_the_folders_description(tmp_path, inside, names):
    write(
        write_ramps(tmp_path, people=2, seconds=5) / "dataset.yaml", "subjects: {p2: {hand: left}}"
    )
    recordings = open_dataset(tmp_path / inside).recordings
    assert [str(recording) for recording in recordings] == names
    assert recordings[-1].attributes == {"hand": "left"}


def test_stray_files_and_run_folders_are_not_recordings(tmp_path):
    write_ramps(tmp_path, people=1, seconds=5)
    for name in (
        "people.csv",
        "p1/r0/._clock.csv",
        "p1/r0/timeline.csv",
        "runs/a/last.ckpt",
        "runs/a/x.csv",
    ):
        write(tmp_path / name, "junk")
    [recording] = open_dataset(tmp_path).recordings
    assert list(recording.streams) == ["clock"]


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ("unlabeled: as-null", "unknown key 'unlabeled'"),
        ("streams: {clock: {rate: fast}}", "streams.clock.rate"),
        ("streams: {clok: {rate: 5}}", "Did you mean 'clock'"),
        ("same_person: [[p1, p9]]", "Unknown subject 'p9'"),
        ("timezone: Mars/Olympus", "time zone such as"),
        ("version: 2", "upgrade harlab"),
        ("timezone: UTC\ntimezone: UTC", "set twice"),
        ("a: [", "not valid YAML"),
        ("a: " + "[" * 5000, "nested more than"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_a_bad_description_is_refused_with_its_cause(tmp_path, description, message):
    write(write_ramps(tmp_path, people=1, seconds=5) / "dataset.yaml", description)
    with pytest.raises(HarlabError, match=message):
        open_dataset(tmp_path)


def test_ids_with_leading_zeros_stay_as_typed(tmp_path):
    for subject in ("010", "011", "8"):
        write(tmp_path / subject / "r" / "a.csv", "time,a\n0,1\n")
    write(tmp_path / "dataset.yaml", "same_person: [[010, 011], [011, 8]]")
    assert open_dataset(tmp_path).ids_of(["010"]) == {"010", "011", "8"}


def test_a_subject_without_a_recording_folder_is_not_dropped_in_silence(tmp_path):
    write_ramps(tmp_path, people=2, seconds=5)
    for path in list(tmp_path.glob("p2/r0/*")):
        path.rename(tmp_path / "p2" / path.name)
    with pytest.raises(HarlabError, match="p2 holds its files directly"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("beside", "text", "name"),
    [
        ("anna/Videos/Walk.mp4", "", "Walk/video"),
        ("anna/Downloads/dataset.yaml", "objects: [box]", "Walk/video"),
        ("anna/Downloads/dataset.yaml", "recordings: {anna/Downloads: {}}", "anna/Downloads"),
        ("anna/Downloads/labels.csv", "start,end,label\n0,1,a", "anna/Downloads"),
        ("ben/monday/Walk.mp4", "", "anna/Downloads"),
        ("dataset.yaml", "version: 1", "anna/Downloads"),
    ],
)
def test_a_video_is_named_after_its_folders_only_in_a_data_folder(tmp_path, beside, text, name):
    write(tmp_path / beside, text)
    video = write_video(tmp_path / "anna/Downloads/Walk.mp4", [0, 0.1], [0, 0])
    assert [*map(str, open_dataset(video).recordings)] == [name]
