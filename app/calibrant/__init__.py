"""Calibrated probabilities, conformal sets and drift alarms in front of a decision model.

    calibration = calibrant.fit(rows)
    calibrant.report(other_rows, calibration)
    calibration.apply(request, response, coverage=0.9)

Each name is loaded when it is first used, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from calibrant.errors import CalibrantError, Invalid, Notice
    from calibrant.library.applying import CalibratedRows, apply
    from calibrant.library.calibration import Calibration, load
    from calibrant.library.comparing import Comparison, compare
    from calibrant.library.fitting import fit
    from calibrant.library.reporting import Report, report

__all__ = [
    "CalibrantError",
    "CalibratedRows",
    "Calibration",
    "Comparison",
    "Invalid",
    "Notice",
    "Report",
    "apply",
    "compare",
    "fit",
    "load",
    "report",
]

_MODULES = {
    "CalibrantError": "errors",
    "CalibratedRows": "library.applying",
    "Calibration": "library.calibration",
    "Comparison": "library.comparing",
    "Invalid": "errors",
    "Notice": "errors",
    "Report": "library.reporting",
    "apply": "library.applying",
    "compare": "library.comparing",
    "fit": "library.fitting",
    "load": "library.calibration",
    "report": "library.reporting",
}

if not TYPE_CHECKING:
    # Hidden from type checkers, which would otherwise accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
