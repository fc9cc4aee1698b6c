"""The functions of TensorFlow that a saved model may call."""

import re

# The name comes from a file, so only functions that do nothing but compute are within reach.
# `random.set_seed` changes global state, and `fixed_unigram_candidate_sampler` opens a file.
_ALLOWED = re.compile(
    r"""(compat\.v1\.)?(
        (math|linalg|nn|image|signal|bitwise|random)\.(?!set_(?!diag)|fixed_unigram)[a-z]\w*
      | __operators__\.(add|eq|ne|getitem)
      | argsort|batch_to_space|bitcast|boolean_mask|broadcast_to|cast|clip_by_norm|clip_by_value
      | concat|convert_to_tensor|einsum|ensure_shape|expand_dims|eye|fill|gather|gather_nd|identity
      | linspace|meshgrid|norm|one_hot|ones|ones_like|pad|range|rank|realdiv|repeat|reshape|reverse
      | reverse_sequence|roll|scatter_nd|searchsorted|sequence_mask|shape|size|slice|sort
      | space_to_batch|space_to_batch_nd|split|squeeze|stack|stop_gradient|strided_slice
      | tensor_scatter_nd_(add|max|min|sub|update)|tensordot|tile|transpose|unstack|where|zeros
      | zeros_like|depth_to_space|space_to_depth|dtypes\.(cast|complex|saturate_cast)
      | approx_top_k|arg_(max|min)|batch_gather|batch_to_space_nd|broadcast_(dynamic|static)_shape
      | clip_by_(average|global)_norm|div|dynamic_(partition|stitch)|extract_volume_patches
      | floor_div|histogram_fixed_width(_bins)?|identity_n|i?r?fftnd|parallel_stack|setdiff1d
      | shape_n|sparse_to_dense|substr|to_(bfloat16|complex64|complex128|double|float|int32|int64)
      | truncate(div|mod)|unique(_with_counts)?|unravel_index|debugging\.check_numerics
      | (losses|math\.special|quantization|strings)\.[a-z]\w*
      | raw_ops\.(
            Abs|Acos|Add|AddN|AddV2|All|Any|ArgMax|ArgMin|Asin|Atan|Atan2|AvgPool|BatchMatMul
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
          | X(div|log|log1p)y|Zeta
        )
    )""",
    re.VERBOSE,
)


def is_allowed(function: str) -> bool:
    return _ALLOWED.fullmatch(function) is not None
