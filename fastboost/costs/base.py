"""What the costs of margins and of numeric targets share."""


class Cost:
    """A subclass has the methods `value`, `derivative` and `second_derivative`, and its settings as attributes."""

    def _changes_formulas_of(self, compiled: type) -> bool:
        """Whether a subclass has changed the mathematics, so that the compiled loops no longer serve."""
        formulas = ("value", "derivative", "second_derivative")
        return any(getattr(type(self), name) is not getattr(compiled, name) for name in formulas)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in vars(self).items())})"
