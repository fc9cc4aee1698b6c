"""The ops of TensorFlow that a saved file may run. None of them opens a file or calls Python."""

import re
from collections.abc import Iterator
from typing import Any

_COMPUTING = re.compile(
    r"""Abs|Acos|Add|AddN|AddV2|All|Any|ArgMax|ArgMin|Asin|Atan|Atan2|AvgPool|BatchMatMul
      | BatchMatMulV2|BatchToSpaceND|BiasAdd|BroadcastTo|Cast|Ceil|ClipByValue|Complex
      | ComplexAbs|ConcatV2|Conv2D|Cos|Cosh|Cumprod|Cumsum|DepthToSpace|DepthwiseConv2dNative
      | DivNoNan|Einsum|Elu|Equal|Erf|Exp|ExpandDims|Expm1|ExtractImagePatches|Fill|Floor
      | FloorDiv|FloorMod|GatherNd|GatherV2|Greater|GreaterEqual|Identity|Imag|LeakyRelu|Less
      | LessEqual|Log|Log1p|LogSoftmax|LogicalAnd|LogicalNot|LogicalOr|LRN|MatMul
      | MatrixBandPart|Max|MaxPool|Maximum|Mean|Min|Minimum|MirrorPad|Mul|Neg|NotEqual|OneHot
      | OnesLike|Pack|Pad|PadV2|Pow|Prod|RandomStandardNormal|RandomUniform|Range|Real|RealDiv
      | Reciprocal|Relu|Relu6|Reshape|ResizeBicubic|ResizeBilinear|ResizeNearestNeighbor
      | ReverseV2|Round|Rsqrt|Select|SelectV2|Selu|Shape|Sigmoid|Sign|Sin|Sinh|Slice|Softmax
      | Softplus|Softsign|SpaceToBatchND|SpaceToDepth|Split|SplitV|Sqrt|Square
      | SquaredDifference|Squeeze|StopGradient|StridedSlice|Sub|Sum|Tan|Tanh|Tile|TopKV2
      | Transpose|Unpack|ZerosLike
      | (Acos|Asin|Atan)h|Adjust(Contrastv2|Hue|Saturation)|Angle|(Avg|Max)Pool3D|BatchMatMulV3
      | Bessel[IJKY][01]e?|Betainc|Bitcast|Bitwise(And|Or|Xor)|BroadcastArgs|Bucketize
      | CheckNumerics|Cholesky|CombinedNonMaxSuppression|Conj|ConjugateTranspose
      | Conv2DBackpropInput|Conv3D|Conv3DBackpropInputV2|CropAndResize|Cross
      | CumulativeLogsumexp|Diag|DiagPart|Digamma|Dilation2D|Div|Dynamic(Partition|Stitch)
      | EnsureShape|Erfc|Erfinv|EuclideanNorm|ExtractVolumePatches
      | FakeQuantWithMinMax(Args|Vars)
      | FusedBatchNorm(V[23])?|HSVToRGB|IdentityN|Igammac?|InTopKV2|Invert|InvertPermutation
      | I?R?FFT([23]D)?|Is(Finite|Inf|Nan)|L2Loss|(Left|Right)Shift|Lgamma|LinSpace|ListDiff
      | LogMatrixDeterminant|(Lower|Upper)Bound|Matrix(Diag|DiagPart|SetDiag)(V[23])?
      | Matrix(Determinant|Inverse|Solve|SquareRoot|TriangularSolve)|MaxPoolV2|MaxPoolWithArgmax
      | Mod|MulNoNan|Multinomial|NonMaxSuppressionV[2-5]|Polygamma|Qr|RandomShuffle
      | RandomUniformInt|Rank|ResizeArea|ReverseSequence|RGBToHSV|Rint|Roll|ScaleAndTranslate
      | ScatterNd|SelfAdjointEigV2|ShapeN|Size|(Sparse)?SoftmaxCrossEntropyWithLogits|Svd
      | TensorScatter(Add|Max|Min|Sub|Update)|Truncate(Div|Mod)|TruncatedNormal
      | Unique(WithCounts)?|UnravelIndex|(Unsorted)?Segment(Max|Mean|Min|Prod|Sum)|Where
      | X(div|log|log1p)y|Zeta""",
    re.VERBOSE,
)
# What a traced function needs beside the ops that compute on numbers. None reaches outside its own
# graph.
_STRUCTURE = re.compile(
    r"""Const|NoOp|Assert|PlaceholderWithDefault|DeviceIndex|Snapshot|PreventGradient|Empty
      | (Stateful)?PartitionedCall|(Stateless)?(While|If|Case)
      | ReadVariableOp|VariableShape|ResourceGather(Nd)?|Assign(Add|Sub)?VariableOp
      | (Empty)?TensorList[A-Za-z0-9]*|Optional(FromValue|GetValue|HasValue|None)|FakeParam
      | AsString|ReduceJoin|(Static)?Regex(FullMatch|Replace)|Substr
      | String(Join|Length|Lower|NGrams|Split(V2)?|Strip|ToHashBucket(Fast|Strong)?|ToNumber|Upper)
      | Unicode(Decode(WithOffsets)?|Encode|Script|Transcode)
      | Ragged(Bincount|Gather|Range|TensorTo(Sparse|Tensor))|(Dense)?Bincount|SparseToDense
      | CudnnRNN(V[23])?|RngReadAndSkip|StatelessRandom[A-Za-z0-9]*""",
    re.VERBOSE,
)


def computes(op: str) -> bool:
    """Whether the op does nothing but compute, so that an op layer may call it."""
    return _COMPUTING.fullmatch(op) is not None


def is_harmless_in_a_graph(op: str) -> bool:
    """The functions that a control-flow op or a call names must be checked too."""
    return computes(op) or _STRUCTURE.fullmatch(op) is not None


RUN_OPTIONS = (
    *("api_implements", "api_preferred_device", "forward_function_name", "backward_function_name"),
    *("config", "config_proto", "executor_type"),
)
"""Attributes that let TensorFlow swap in another function, or configure how a call is run."""


def functions_named_in(value: Any) -> Iterator[str]:
    """The functions that an attribute of a node, an AttrValue, refers to."""
    for function in (*([value.func] if value.HasField("func") else ()), *value.list.func):
        yield function.name
        for inner in function.attr.values():
            yield from functions_named_in(inner)
