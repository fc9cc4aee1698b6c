"""The smallest model of each family in `keras.applications`. The others are built by its code."""

from tests.sweep.expressions import each, module
from tests.sweep.expressions import names as n

applications = module("applications")


def probes():
    for application in each(
        applications,
        "ConvNeXtTiny DenseNet121 EfficientNetB0 EfficientNetV2B0 MobileNet MobileNetV2 "
        "MobileNetV3Small NASNetMobile ResNet50 ResNet50V2 VGG16 InceptionResNetV2 InceptionV3 "
        "Xception",
    ):
        side = 75 if "ception" in repr(application) else 32
        yield n.outline(application, side, include_top=True, classes=2)
