"""Holding new data to the names that the columns had in training."""

import warnings


def are_text(names: tuple | None) -> bool:
    """Whether the columns are named by strings. A mix is refused, as scikit-learn refuses it."""
    is_text = [isinstance(name, str) for name in names or ()]
    if any(is_text) and not all(is_text):
        raise TypeError("X mixes string column names with others; use X.columns = X.columns.astype(str)")
    return any(is_text)


def as_text(names: tuple | None) -> tuple[str, ...] | None:
    """So that the column 2024 is the one that a CSV file calls "2024"."""
    return names and tuple(map(str, names))


def check_names(fitted: tuple[str, ...] | None, were_text: bool, given: tuple | None, owner: str) -> None:
    """Refuse names that differ from the `fitted` ones, and warn if new data has none to compare."""
    if fitted is None or given == fitted:
        return
    is_text, texts, numbered = are_text(given), as_text(given), as_text(tuple(range(len(fitted))))
    if texts == fitted:
        return
    # A frame made from an array has its columns numbered, which says no more than the array did.
    is_numbered = (texts == numbered and not is_text) or (fitted == numbered and not were_text)
    if texts is not None and not (is_numbered and is_text != were_text and set(texts).isdisjoint(fitted)):
        raise ValueError(_mismatch(fitted, texts))
    if were_text:
        warnings.warn(f"X does not have valid feature names, but {owner} was fitted with feature names", stacklevel=5)


def _mismatch(fitted: tuple[str, ...], given: tuple[str, ...]) -> str:
    message = "The feature names should match those that were passed during fit.\n"
    unseen, absent = sorted(set(given) - set(fitted)), sorted(set(fitted) - set(given))
    for title, names in (("unseen at fit time", unseen), ("seen at fit time, yet now missing", absent)):
        if names:
            message += f"Feature names {title}:\n" + "".join(
                f"- {name}\n" for name in [*names[:5], "..."][: len(names)]
            )
    if not unseen and not absent:
        moved = [f"{now!r} is where {before!r} was" for now, before in zip(given, fitted) if now != before]
        message += f"Feature names must be in the same order as they were in fit.\n{'; '.join(moved[:5])}"
    return message
