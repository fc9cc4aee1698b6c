"""The layers that prepare images, numbers and words."""

from tests.sweep.expressions import each, module
from tests.sweep.expressions import names as n

L = module("layers")
MODES = ("int", "one_hot", "multi_hot", "count")


def probes():
    for topic in (images, augmenting, numbers, words):
        yield from topic()


def images():
    for x in (n.PHOTOS, n.BYTES, n.PHOTOS[0]):
        for made in (
            L.Rescaling([1.0, 2.0, 0.5], -1.0),
            *(L.Resizing(4, 11, how) for how in ("bilinear", "nearest", "bicubic", "gaussian")),
            L.Resizing(4, 4, crop_to_aspect_ratio=True),
            *(L.CenterCrop(4, 4), L.CenterCrop(8, 8), L.RandomCrop(8, 8), L.RandomCrop(7, 9)),
        ):
            yield n.layer(made, x)
    yield n.declared(L.Resizing(4, 4), (7, 9, 3), "uint8")


def augmenting():
    for made in (
        *(L.RandomRotation((0.1, 0.1), fill) for fill in ("reflect", "constant", "nearest")),
        *(L.RandomZoom((0.2, 0.2)), L.RandomZoom((0.2, 0.2), (-0.3, -0.3))),
        *(L.RandomTranslation((0.2, 0.2), (-0.3, -0.3)), L.RandomBrightness((0.2, 0.2))),
        *(L.RandomHeight((0.5, 0.5)), L.RandomWidth((0.5, 0.5)), L.RandomContrast(0.0)),
    ):
        yield n.layer(made, n.BYTES)
    yield n.layer(L.RandomContrast(0.0), n.IMAGES)
    for made in (
        *(L.RandomFlip(), L.RandomFlip("vertical"), L.RandomCrop(6, 8), L.RandomCrop(7, 8)),
        *(cls(0.3) for cls in each(L, "RandomBrightness RandomContrast RandomRotation RandomZoom")),
        L.RandomTranslation(0.2, 0.1),
    ):
        yield n.variety(made, n.PHOTOS[0])
    yield n.variety(L.RandomFlip(), n.PHOTOS[0], traced=True)
    for made in (
        *(L.RandomFlip(), L.RandomContrast(0.5), L.RandomContrast((0.6, 0.1))),
        *(L.RandomRotation(0.1), L.RandomZoom(0.3), L.RandomTranslation(0.2, 0.1)),
    ):
        yield n.noise(made, n.PHOTOS[0], 400)


def numbers():
    for invert in (False, True):
        yield n.layer(L.Normalization(mean=1.0, variance=4.0, invert=invert), n.masked(n.PADDED))
        yield n.adapted(L.Normalization(invert=invert), n.STEPS, n.OTHER_STEPS)
    yield n.adapted(L.Normalization(axis=None), n.ROWS, n.ROWS, batch_size=3)
    yield n.adapted(L.Normalization(), n.ROWS.tolist(), n.ROWS)
    for options in ({}, {"batch_size": 250}, {"batch_size": 50, "steps": 2}):
        for made in (L.Discretization(num_bins=4), L.Discretization(num_bins=3, epsilon=0.1)):
            yield n.adapted(made, n.SKEWED, n.SKEWED, **options)
    for mode in MODES:
        x = n.CLASSES if mode == "one_hot" else n.TOKENS
        for made in (
            L.Discretization([0.5, 2.0], output_mode=mode),
            L.Hashing(4, output_mode=mode),
            L.IntegerLookup(vocabulary=[5, 2], output_mode=mode),
            L.CategoryEncoding(7, mode),
        ):
            yield made(n.tensor(x))
            yield made(n.tf.constant(2))
            yield n.declared(made, (1,), "int64")
    yield L.Hashing(4, mask_value=0, salt=3)(n.TOKENS)
    yield L.CategoryEncoding(7, "count")(n.TOKENS, count_weights=n.STEP_WEIGHTS)
    for cls in (L.HashedCrossing, L.experimental.preprocessing.HashedCrossing):
        yield cls(5)((n.tensor(n.CLASSES), n.tensor(n.OTHER_CLASSES)))
    for invert in (False, True):
        made = L.IntegerLookup(vocabulary=[5, 2], invert=invert)
        yield made(n.tf.sparse.from_dense(n.TOKENS))
        yield made(n.tf.ragged.constant([[1], [2, 5]]))
    for options in ({"max_tokens": 4}, {"mask_token": 0}, {"output_mode": "tf_idf"}):
        yield n.adapted(L.IntegerLookup(**options), n.TOKENS, n.TOKENS + 1)


def words():
    for mode in (*MODES, "tf_idf"):
        x = n.WORDS if mode == "one_hot" else n.OTHER_WORDS
        yield n.adapted(L.StringLookup(output_mode=mode), n.WORDS, x)
        yield n.adapted(L.TextVectorization(output_mode=mode), n.SENTENCES, n.SENTENCES)
    yield n.adapted(L.StringLookup(output_mode="tf_idf"), n.WORDS, n.OTHER_WORDS, batch_size=4)
    yield n.adapted(L.StringLookup(num_oov_indices=2, mask_token=""), n.WORDS, n.OTHER_WORDS)
    yield L.StringLookup(vocabulary=["oak"], invert=True)(n.CLASSES)
    yield L.Hashing(5)(n.OTHER_WORDS)
    for options in (
        {"ngrams": 2, "max_tokens": 6},
        {"output_sequence_length": 3, "standardize": None},
        {"split": "character", "ragged": True},
        {"output_mode": "count", "sparse": True},
    ):
        yield n.adapted(L.TextVectorization(**options), n.SENTENCES, n.SENTENCES)
