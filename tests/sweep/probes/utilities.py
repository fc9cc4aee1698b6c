"""`keras.utils` and `keras.preprocessing`."""

from tests.sweep.expressions import each, module
from tests.sweep.expressions import names as n

utils, preprocessing = module("utils"), module("preprocessing")
image, sequence, text = (module("preprocessing." + name) for name in ("image", "sequence", "text"))
AXES = {"row_axis": 0, "col_axis": 1, "channel_axis": 2}
PHOTO = n.PHOTOS[0]


def probes():
    for topic in (arrays, images, datasets, texts):
        yield from topic()


def arrays():
    for labels in (n.CLASSES, n.CLASSES[..., None], n.STEP_CLASSES, 2, [1.0, 2.0]):
        yield utils.to_categorical(labels)
    yield utils.to_ordinal(n.CLASSES)
    for x in (n.ROWS, n.ROWS[0], n.ROWS * 0, n.ROWS.tolist(), n.TOKENS):
        yield utils.normalize(x)
    yield utils.normalize(n.ROWS, 0, 1)
    for owner in (utils, sequence):
        yield owner.pad_sequences([[1, 2, 3], [4], []], 2)
        yield owner.pad_sequences([[1, 2, 3], [4]], 2, "float32", "post", "post", -1)
    yield utils.unpack_x_y_sample_weight(utils.pack_x_y_sample_weight(n.ROWS, n.CLASSES))
    yield n.then(utils.set_random_seed(3), n.np.random.rand(2))
    sizes, generic = utils.conv_utils, utils.generic_utils
    for padding in ("valid", "same", "full"):
        yield (
            sizes.conv_output_length(9, 3, padding, 2),
            sizes.deconv_length(4, 2, 3, padding, None),
        )
    yield sizes.convert_kernel(n.IMAGES)
    space = utils.FeatureSpace({"age": "float_normalized", "kind": "integer_categorical"})
    table = {"age": n.WEIGHTS, "kind": n.CLASSES}
    yield n.using(
        space, ["adapt", n.tf.data.Dataset.from_tensor_slices(table)], ["__call__", table]
    )
    yield sizes.normalize_padding("SAME"), sizes.normalize_tuple(2, 3, "size")
    yield generic.is_all_none([None]), generic.unpack_singleton([2]), generic.to_list((1, 2))
    yield generic.slice_arrays([n.ROWS, None], 1, 3), generic.has_arg(n.doubled, "y")
    yield generic.transpose_shape((1, 2, 3, 4), "channels_first", (1, 2))
    yield utils.layer_utils.count_params([module("backend").ones((2, 3))])


def images():
    for owner in (utils, image):
        yield owner.img_to_array(owner.array_to_img(PHOTO))
        for options in ({"target_size": (4, 4)}, {"color_mode": "grayscale"}):
            yield owner.img_to_array(owner.load_img(n.folder("png") + "/oak/0.png", **options))
        yield n.then(
            owner.save_img("saved.png", PHOTO), owner.img_to_array(owner.load_img("saved.png"))
        )
    yield image.smart_resize(n.PHOTOS, (4, 4))
    for options in ({"theta": 20}, {"tx": 2, "shear": 10}, {"zx": 0.8}):
        yield image.apply_affine_transform(PHOTO, **options, **AXES)
    yield image.apply_brightness_shift(PHOTO, 0.7), image.apply_channel_shift(PHOTO, 20, 2)
    yield image.random_brightness(PHOTO, (0.5, 1.5)), image.random_channel_shift(PHOTO, 20, 2)
    yield image.random_rotation(PHOTO, 30, **AXES), image.random_shear(PHOTO, 20, **AXES)
    yield image.random_shift(PHOTO, 0.1, 0.3, **AXES), image.random_zoom(PHOTO, (0.7, 1.2), **AXES)
    for options in (
        {"rotation_range": 30, "zoom_range": 0.3},
        {"width_shift_range": 0.3, "shear_range": 20},
        {"horizontal_flip": True, "vertical_flip": True, "rescale": 0.5},
        {"brightness_range": (0.5, 1.5), "channel_shift_range": 20},
        {"samplewise_center": True, "samplewise_std_normalization": True},
    ):
        yield n.listed(image.ImageDataGenerator(**options).flow(n.PHOTOS, [0, 1], seed=1), 2)
    plain = image.ImageDataGenerator(validation_split=0.4)
    yield image.NumpyArrayIterator(n.PHOTOS, [0, 1], plain)[0]
    yield image.DirectoryIterator(n.folder("png"), plain, (4, 4), seed=1, subset="validation")[0]


def datasets():
    for options in (
        {},
        {"class_names": ["oak", "ash"], "label_mode": "categorical"},
        {"validation_split": 0.3, "subset": "validation", "label_mode": "binary"},
        {"labels": list(range(10))},
    ):
        options["shuffle"] = False
        yield n.listed(
            utils.image_dataset_from_directory(n.folder("png"), image_size=(4, 4), **options)
        )
    texts = n.folder("txt")
    yield n.members(
        utils.text_dataset_from_directory(
            texts, class_names=["oak", "ash"], validation_split=0.3, subset="validation", seed=3
        )
    )
    yield n.listed(utils.audio_dataset_from_directory(n.folder("wav"), shuffle=False))
    for options in (
        {},
        {"sampling_rate": 3},
        {"sequence_stride": 2, "sampling_rate": 2, "start_index": 1, "end_index": 18},
    ):
        series = n.STEP_WEIGHTS.ravel()
        yield n.listed(utils.timeseries_dataset_from_array(series, series, 3, **options))
    yield n.listed(utils.split_dataset(n.STEPS, 0.7, shuffle=True, seed=1)[0])
    series = sequence.TimeseriesGenerator(n.ROWS, n.CLASSES, 2, reverse=True, batch_size=1)
    yield series[1]
    yield sequence.make_sampling_table(5)
    yield sequence.skipgrams([1, 2, 3, 4], 6, 1, 0.0, shuffle=False)


def texts():
    yield text.text_to_word_sequence(n.SENTENCES[0])
    yield text.hashing_trick(n.SENTENCES[0], 9, "md5")
    yield text.one_hot(n.SENTENCES[0], 2)
    for made in (
        *(text.Tokenizer(), text.Tokenizer(4, oov_token="?"), text.Tokenizer(char_level=True)),
        text.tokenizer_from_json(text.Tokenizer(3).to_json()),
    ):
        uses = [[name, n.SENTENCES] for name in ("fit_on_texts", "texts_to_sequences")]
        yield n.using(made, *uses, ["texts_to_matrix", n.SENTENCES, "tfidf"])
    applications = module("applications")
    for owner in each(applications, "densenet mobilenet_v2 mobilenet_v3 resnet50 vgg16 xception"):
        yield owner.preprocess_input(n.PHOTOS.copy())
