"""The rules that AWS has not confirmed. Each has a switch, so that drover can be tried under both readings."""

from sandbox.server import HttpError

READINGS: dict[str, tuple[bool | str, ...]] = {
    # AUTH-9: the entry that EKS made for a role outlives the role's last group.
    "keepAccessEntries": (False, True),
}
"""The values of each switch. The first is in force until a test sets another."""


class Behaviour:
    def __init__(self) -> None:
        self._values = {name: values[0] for name, values in READINGS.items()}

    def __getitem__(self, name: str) -> bool | str:
        return self._values[name]

    def set(self, values: dict[str, bool | str | None]) -> dict[str, bool | str]:
        """None restores a switch. Returns them all."""
        for name, value in values.items():
            if name not in READINGS:
                raise HttpError(400, f"there is no switch {name}; there are {', '.join(READINGS)}")
            if value is not None and value not in READINGS[name]:
                raise HttpError(400, f"`{name}` must be one of {READINGS[name]}; it is {value}")
        self._values |= {name: READINGS[name][0] if value is None else value for name, value in values.items()}
        return dict(self._values)
