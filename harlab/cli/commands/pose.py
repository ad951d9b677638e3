"""Write the 3D skeletons of the people in a video as a table."""

from typing import Any

from harlab.cli.options import DATASET, Option, count

OPTIONS = [
    Option("VIDEO", "a video, or the folder of its recording"),
    Option("--out FILE", "the table, ending in .csv", required=True),
    Option("--person N", "write only this person (default: everybody)", type=count),
    Option("--stream STREAM", "the video, where a folder has several"),
    DATASET,
]


def run(**options: Any) -> None:
    from harlab.apps.pose.run import write_pose

    result = write_pose(**options)
    print(result.people.to_string(index=False))
    if result.portraits:
        print(f"Who is who: {result.portraits}")
    print(f"Table: {result.table}")
