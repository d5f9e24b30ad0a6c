"""Migrations: the descriptions of model files of earlier format versions, brought up to date."""

import numpy as np

from semiprior.tensor_file import Description

_UNTESTED = {"conclusion": "untested", "reason": "an earlier release fitted it", "metric": "r2"}
_NO_GUARANTEES = {"guarantees": {"reason": "this model was stored without them. Fit it again"}}


def migrated_model(version: int, description: Description) -> Description:
    """The description as the present version would have it."""
    # What some kind of model once lacked. Before version 3, a file held rows and rare values.
    lacking: Description = {
        **{key: [] for key in ("features", "feature_names", "row_shape", "vocabularies", "levels")},
        "ignored": [],
        "verdict": _UNTESTED,
        "deciding": _NO_GUARANTEES,
        "is_concealed": version >= 3,
    }
    if version < 2 and "verdict" in description:
        description["verdict"] |= _estimate_of(description["verdict"])
    description = lacking | description
    if version < 3:
        _keep_old_readings(description)
        if "rules" in description:
            description["rules"]["source"]["version"] = version
        if targets := description.get("targets"):  # they shared one scale
            targets["scale"] = np.broadcast_to(targets["scale"], len(targets["centre"])).tolist()
    return description


def _estimate_of(verdict: Description) -> Description:
    """Version 1 has the two sides' scores alone. The estimate is that of the side that was used."""
    used = "with_unlabelled" if verdict["uses_unlabelled"] else "without_unlabelled"
    is_alone = verdict["with_unlabelled"] is None
    return {
        "estimate": verdict[used],
        "estimate_error": verdict["standard_error"] if is_alone else None,
    }


def _keep_old_readings(description: Description) -> None:
    """A model must read new rows as it read those that it learnt from."""
    for kind, fields in description["features"]:
        if kind == "Moment":
            fields["calendar"]["reads_zones"] = False
        fields |= {"segments": False, "crops": fields.get("medium") == "image"}
    for vocabulary in description["vocabularies"]:
        vocabulary["segments"] = False
