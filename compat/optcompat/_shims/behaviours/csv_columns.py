"""CSVLogger has a column for each logged value. Later releases add empty `val_` columns."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.callbacks.CSVLogger, "on_epoch_end")
    def on_epoch_end(stock: Stock, logger: Any, epoch: int, logs: Any = None) -> None:
        if logger.keys is None:
            logger.keys = sorted(logs or ())
        stock(logger, epoch, logs)
