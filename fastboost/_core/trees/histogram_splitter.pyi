from typing import final

from fastboost._core.trees.bin_splitter import BinSplitter

@final
class HistogramSplitter(BinSplitter): ...
