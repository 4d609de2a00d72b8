"""What is wrong with a file of settings, in one sentence."""

from pydantic import ValidationError


def explain_faults(error: ValidationError) -> str:
    faults = []
    for fault in error.errors():
        setting = ".".join(map(str, fault["loc"]))
        rule = fault["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        if fault["type"] == "extra_forbidden":
            faults.append(f"there is no setting {setting}")
        elif isinstance(fault["input"], dict):
            faults.append(f"{setting}: {rule}" if setting else rule)
        else:
            faults.append(f"{setting}: {rule}, not {fault['input']!r}")
    return "; ".join(faults)
