"""Time zones by their abbreviations, in minutes ahead of UTC."""

# The American ones are those of RFC 5322. IST stands for three zones, so it is not here.
_HOURS = {
    **{"HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6},
    **{"CST": -6, "CDT": -5, "EST": -5, "EDT": -4, "BRT": -3, "WET": 0, "WEST": 1, "BST": 1},
    **{"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2, "HKT": 8, "SGT": 8, "AWST": 8},
    **{"JST": 9, "KST": 9, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12},
    "NZDT": 13,
}
MINUTES_AHEAD = {name: round(60 * hours) for name, hours in _HOURS.items()}
