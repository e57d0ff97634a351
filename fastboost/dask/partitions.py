"""The training data on the workers, as the driver sees it: futures, counts and a schema."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from distributed import Client
from numpy.typing import NDArray

from fastboost._support import cached
from fastboost.dask.alignment import aligned_parts
from fastboost.dask.census import Census, Task, common_schema, take_censuses
from fastboost.dask.cluster import result_of
from fastboost.dask.reader import Reader
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import fit_encoder
from fastboost.data.pieces import Pieces
from fastboost.data.targets import NO_CLASSES, encode_labels, indices_among
from fastboost.data.weights import class_factors


def _log_weight(reader: Reader, part: Sequence[Any]) -> float:
    weights = reader.strata_and_weights(part)[1]
    return np.log(weights[weights > 0]).sum()


def _read_piece(reader: Reader, part: Sequence[Any]) -> Dataset:
    return reader.read([part]).with_weight()


def _by_stratum(censuses: Sequence[Census], classes: NDArray) -> tuple[NDArray, NDArray]:
    """The rows that have weight, by partition and stratum, and the strata's total weights."""
    counts = np.zeros((len(censuses), len(classes) or 1), np.int64)
    totals = np.zeros(counts.shape[1])
    for own, census in zip(counts, censuses):
        known = indices_among(classes, census.classes, "y") if len(classes) else [0]
        own[known], totals[known] = census.counts, totals[known] + census.totals
    return counts, totals


class Partitions(Pieces):
    """`parts` are futures (X, y, weights), none empty. `counts[part, stratum]` counts the rows that have weight."""

    def __init__(self, client: Client, X: Any, y: Any, sample_weight: Any, task: Task, class_weight: Any) -> None:
        self.client, self.parts, self.has_classes = client, aligned_parts(client, X, y, sample_weight), task.has_classes
        censuses = take_censuses(client, self.parts, task)
        if len({census.extremes.shape[1:] for census in censuses}) > 1:
            raise ValueError("the partitions of y differ in their columns")
        self._extremes = np.concatenate([census.extremes for census in censuses])
        classes = NO_CLASSES
        if task.has_classes:
            classes = encode_labels(np.concatenate([census.classes for census in censuses]))[0]
        self.counts, totals = _by_stratum(censuses, classes)
        factors = class_factors(class_weight, classes, totals)
        if factors is not None:
            self.counts[:, factors == 0] = 0
        if not self.counts.any():
            raise ValueError("every sample_weight is zero; at least one weight must be positive")
        self.reader = Reader(common_schema(client, self.parts, censuses, not task.earlier), classes, factors)

    def outline(self) -> Dataset:
        """The columns and the classes, with no matrix. Of numeric targets it has each partition's extremes."""
        data = Dataset.without_rows((self.reader.encoder or self.reader).schema, self.reader.classes)
        if self.has_classes:
            return data
        return data._replace(rows=np.arange(len(self._extremes), dtype=np.int32), targets=self._extremes)

    def keep_to(self, classes: NDArray) -> None:
        """Read the rows by the classes of a model that is fitted already."""
        known, counts = indices_among(classes, self.reader.classes, "y"), self.counts
        self.counts, factors = np.zeros((len(counts), len(classes)), np.int64), np.ones(len(classes))
        self.counts[:, known], factors[known] = counts, 1 if self.reader.factors is None else self.reader.factors
        self.reader = Reader(self.reader.schema, classes, None if self.reader.factors is None else factors)

    def map(self, function: Callable, *arguments: Any) -> list:
        """The result of `function(reader, part, *arguments)` for each partition."""
        futures = [self.client.submit(function, self.reader, part, *arguments, pure=False) for part in self.parts]
        return [result_of(self.client, future) for future in futures]

    @cached
    def typical_weight(self) -> float:
        return float(np.exp(sum(self.map(_log_weight)) / self.counts.sum()))

    def sum(self, function: Callable[[Dataset], NDArray]) -> NDArray:
        futures = (self.client.submit(function, piece, pure=False) for piece in self._pieces)
        return functools.reduce(np.add, (result_of(self.client, future) for future in list(futures)))

    def gather(self, function: Callable[[Dataset], NDArray]) -> NDArray:
        return np.concatenate(self.client.gather(self.client.map(function, self._pieces, pure=False)))

    def narrow(self, function: Callable[[Dataset], Dataset]) -> None:
        self._pieces: list = self.client.map(function, self._pieces, pure=False)

    def encode_categories(self, resumed: bool) -> None:
        """From now on, read the rows as features."""
        if self.reader.schema.kinds:
            self._pieces = [self.client.submit(_read_piece, self.reader, part, pure=False) for part in self.parts]
            self.reader = dataclasses.replace(self.reader, encoder=fit_encoder(self.reader.schema, self, resumed))
            del self._pieces
