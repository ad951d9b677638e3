"""The phone app Physics Toolbox. `gF` holds gravity, and `a` does not."""

from harlab.io.devices.base import Device

PHYSICS_TOOLBOX = Device(
    "Physics Toolbox",
    r"\bgFx\b",
    units={
        "/(gf[xyz]|tgf|gftotal)$": "g",
        "/a[xyzt]$": "m/s^2",
        "/w[xyz]$": "rad/s",
        "/b[xyzt]$": "uT",
    },
)
