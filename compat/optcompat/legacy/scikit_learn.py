"""Keras 2's scikit-learn estimators, which take a function that builds and compiles the model.

As in Keras 2, neither tells scikit-learn which kind it is, so the default folds are not stratified.
"""

from typing import Any, Self

import keras
import numpy as np

from optcatalog.api.releases import interface
from optcompat import _shims
from optcompat.legacy.models import _classes_of
from optcompat.legacy.utils import has_arg, to_list


def _keywords(method: str) -> tuple[str, ...]:
    signature = interface("tf2.10").signature(f"keras.Model.{method}")
    assert signature is not None
    return signature.keywords


class BaseWrapper:
    """Each parameter goes to `build_fn`, `fit`, `predict` or `evaluate`: to all that take it.

    A subclass may leave `build_fn` out, and build the model in `__call__`.
    """

    def __init__(self, build_fn: Any = None, **sk_params: Any) -> None:
        self.build_fn, self.sk_params = build_fn, sk_params
        self.check_params(sk_params)

    def check_params(self, params: dict[str, Any]) -> None:
        # `nb_epoch` was accepted, and then passed to nothing.
        known = {"nb_epoch", *_keywords("fit"), *_keywords("evaluate")}
        for name in params.keys() - known:
            if not has_arg(self.build_fn or self, name):
                raise ValueError(f"{name} is not a legal parameter")

    def get_params(self, **unused: Any) -> dict[str, Any]:
        return {**self.sk_params, "build_fn": self.build_fn}

    def set_params(self, **params: Any) -> Self:
        self.check_params(params)
        self.sk_params.update(params)
        return self

    def filter_sk_params(self, fn: Any, override: dict[str, Any] | None = None) -> dict[str, Any]:
        return {k: v for k, v in self.sk_params.items() if has_arg(fn, k)} | (override or {})

    def fit(self, x: Any, y: Any, **kwargs: Any) -> Any:
        build: Any = self.build_fn or self
        self.model = build(**self.filter_sk_params(build))
        return self._call("fit", x, self._targets(y), **kwargs)

    def _call(self, method: str, *data: Any, **kwargs: Any) -> Any:
        own = {k: v for k, v in self.sk_params.items() if k in _keywords(method)}
        return getattr(self.model, method)(*data, **own | kwargs)

    def _targets(self, y: Any) -> Any:
        loss = self.model.loss
        one_hot = getattr(loss, "__name__", loss) == "categorical_crossentropy" or isinstance(
            loss, keras.losses.CategoricalCrossentropy
        )
        return keras.utils.to_categorical(y) if one_hot and np.ndim(y) != 2 else y

    def __getstate__(self) -> dict[str, Any]:
        """With `n_jobs`, models are built in other processes, which need the shims first."""
        # Unpickling goes in the order of the keys, so `_shims` must be the first.
        return {"_shims": None} | vars(self) | {"_shims": _shims.current()}

    def __sklearn_tags__(self) -> Any:
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model")


class KerasClassifier(BaseWrapper):
    def fit(self, x: Any, y: Any, **kwargs: Any) -> Any:
        y = np.asarray(y)
        one_hot = y.ndim == 2 and y.shape[1] > 1
        self.classes_ = np.arange(y.shape[1]) if one_hot else np.unique(y)
        self.n_classes_ = len(self.classes_)
        return super().fit(x, y if one_hot else np.searchsorted(self.classes_, y), **kwargs)

    def predict_proba(self, x: Any, **kwargs: Any) -> Any:
        scores = self._call("predict", x, **kwargs)
        return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores

    def predict(self, x: Any, **kwargs: Any) -> Any:
        return self.classes_[_classes_of(self._call("predict", x, **kwargs))]

    def score(self, x: Any, y: Any, **kwargs: Any) -> float:
        y = self._targets(np.searchsorted(self.classes_, y))
        results = self._call("evaluate", x, y, return_dict=True, **kwargs)
        if not (names := results.keys() & {"acc", "accuracy"}):
            raise ValueError('The score is the accuracy. Compile with `metrics=["accuracy"]`.')
        return float(results[names.pop()])


class KerasRegressor(BaseWrapper):
    def predict(self, x: Any, **kwargs: Any) -> Any:
        return np.squeeze(self._call("predict", x, **kwargs))

    def score(self, x: Any, y: Any, **kwargs: Any) -> float:
        return -float(to_list(self._call("evaluate", x, y, **kwargs))[0])
