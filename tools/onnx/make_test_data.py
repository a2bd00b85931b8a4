#!/usr/bin/env python3
"""Writes tests/data/onnx: one model with a node for each case below, its inputs, and the right outputs.

ONNX Runtime gives the answers, and ONNX's reference evaluator those for a few new ops. The cases favour the options
that ONNX's node tests leave out.
"""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from runner import write_safetensors

FOLDER = Path(__file__).parents[2] / "tests/data/onnx"
# For the tests of the command.
COMMAND_MODELS = dict(negate="(float[n] x) => (float[n] y) { y = Neg(x) }",
                      regroup="(float[n] x, int64[2] shape) => (float[?,?] y) { y = Reshape(x, shape) }")
rng = np.random.default_rng(1)
cases = []


class Fixed(np.ndarray):
    """An array that is part of the model. Any other is an input."""


def fixed(values, dtype=np.int64):
    return np.array(values, dtype).view(Fixed)


def real(*shape, low=-2, high=2):
    return rng.uniform(low, high, shape).astype(np.float32)


def whole(*shape, low=-9, high=9, dtype=np.int64):
    return rng.integers(low, high, shape).astype(dtype)


def case(ops, *inputs, outputs=1, **attributes):
    cases.extend((op, inputs, outputs, attributes) for op in ops.split())


def elementwise_cases():
    x, y, positive, truth = real(2, 3), real(3), real(2, 3, low=1.1, high=3), whole(2, 3, low=0, high=2, dtype=bool)
    case("Abs Asinh Atan Ceil Cos Cosh Erf Exp Floor Identity Neg Reciprocal Round Sign Sin Sinh Tan Celu Elu Gelu "
         "HardSigmoid HardSwish Hardmax LeakyRelu LogSoftmax Mish Relu Selu Shrink Sigmoid Softmax Softplus Softsign "
         "Swish Tanh ThresholdedRelu Dropout", x)
    case("Acosh Log Sqrt", positive)
    case("Acos Asin Atanh", x / 2)
    case("Asinh", np.float32([1e-20, -1e30, 0]))
    case("IsNaN IsInf", np.float32([1, np.nan, np.inf, -np.inf]))
    case("Add Sub Mul Div Equal Greater GreaterOrEqual Less LessOrEqual PRelu", x, y)
    case("Max Mean Min Sum", x, y, positive)
    case("Pow", positive, y)
    case("Pow", x, fixed(3, np.float32))
    case("And Or Xor", truth, truth[0])
    case("Not", truth)
    case("Where", truth, x, y)
    case("Clip", x, None, fixed(0.5, np.float32))
    signs = np.int32([7, -7, 7, -7, 0, -2 ** 31]), np.int32([2, 2, -2, -2, -3, 3])
    case("Div Mod BitwiseAnd BitwiseOr BitwiseXor", *signs)
    case("Mod", *signs, fmod=1)
    case("Mod", x, y, fmod=1)
    case("BitwiseNot", signs[0])
    case("BitShift", np.uint32([1, 200]), np.uint32([3, 2]), direction="RIGHT")
    case("Cast", x * 9, to=TensorProto.INT8)
    case("CastLike", signs[1], x)


def shape_cases():
    x = real(2, 3, 4)
    case("Shape Size Flatten Transpose Trilu", x)
    case("Reshape", x, fixed([0, -1, 2]))
    case("Squeeze", x[:1], fixed([0]))
    case("Unsqueeze", x, fixed([-1, 1]))
    case("Expand", x[:, :1], fixed([2, 1, 2, 1]))
    case("Tile", x[0], fixed([2, 1]))
    case("Concat", x, x[:, :1], axis=-2)
    case("Split", real(7), outputs=3, num_outputs=3)
    case("Slice", x, fixed([-1, -9, 1]), fixed([-2 ** 63, -9, 2 ** 63 - 1]), fixed([2, 1, 0]), fixed([-2, -1, 1]))
    for mode in ("constant", "reflect", "edge"):
        case("Pad", x, fixed([2, -1, 1, 2]), None, fixed([1, 2]), mode=mode)
    case("Pad", x[0], fixed([1, 2, 2, 1]), mode="wrap")
    case("CenterCropPad", x[0], fixed([6, 1]))
    case("DepthToSpace", real(1, 8, 1, 2), blocksize=2, mode="CRD")
    case("SpaceToDepth", real(1, 2, 2, 4), blocksize=2)
    case("Constant", value_ints=[3, 2 ** 40])
    case("ConstantOfShape", fixed([2]), value=numpy_helper.from_array(np.int32([7])))
    case("EyeLike", x[0], k=1)
    case("OneHot", np.int64([0, -1, 5]), fixed(3), np.float32([-1, 2]), axis=0)
    case("Range", fixed(9), fixed(-2), fixed(-4))
    case("Range", *(fixed(bound, np.float32) for bound in (1, 2.1, 0.25)))
    case("BlackmanWindow HammingWindow HannWindow", fixed(5))
    case("Gather", x, np.int32([[0, -1]]), axis=2)
    case("Gather", x, fixed(-2), axis=1)
    case("GatherElements", x, whole(2, 2, 4, low=-3, high=3), axis=1)
    case("GatherND", x, whole(2, 2, 1, low=-3, high=3), batch_dims=1)
    case("ScatterElements", x[0], np.int64([[0, -1, 0]]), real(1, 3), axis=1, reduction="add")
    case("ScatterND", x, np.int64([[1, -1], [0, 1]]), real(2, 4))
    case("TensorScatter", x, real(2, 2, 4), np.int64([2, 0]), mode="circular")
    case("ReverseSequence", x, np.int64([2, 3]), batch_axis=0, time_axis=1)


def reduction_cases():
    x = real(2, 3, 4)
    case("ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare",
         x, fixed([0, -1]), keepdims=0)
    case("ReduceLogSum", abs(x))
    case("ReduceMean ReduceSum", whole(3, 4, dtype=np.int32), fixed([1]))
    case("ArgMax ArgMin", whole(3, 6, low=0, high=2, dtype=np.int32), axis=1, select_last_index=1)
    case("CumSum CumProd", x[0], fixed(-1), exclusive=1, reverse=1)
    case("TopK", whole(2, 6, low=0, high=4), fixed([3]), outputs=2, largest=0)
    labels = np.int64([[0, 2, 1, 2], [1, 1, 0, 2]])
    case("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", x, labels, abs(real(3)), ignore_index=1)
    case("BatchNormalization", x, real(3), real(3), real(3), abs(real(3)))
    case("InstanceNormalization", x, real(3), real(3))
    case("GroupNormalization", real(1, 4, 3), real(4), real(4), num_groups=2)
    case("LayerNormalization", x, real(3, 4), real(3, 4), outputs=3, axis=1)
    case("RMSNormalization", x, real(4))
    case("LpNormalization", x, p=1)
    case("MeanVarianceNormalization", real(2, 2, 2, 2))
    case("LRN", real(1, 4, 2, 1), size=3, alpha=0.5)


def window_cases():
    line, image, volume = real(1, 2, 7), real(1, 2, 5, 6), real(1, 2, 4, 3, 4)
    case("Conv", line, real(2, 1, 3), real(2), group=2, pads=[2, 0], dilations=[2])
    case("Conv", image, real(2, 2, 2, 3), strides=[2, 2], auto_pad="SAME_LOWER")
    case("Conv", volume, real(1, 2, 2, 2, 3), strides=[2, 1, 1], pads=[1, 0, 1, 0, 1, 1])
    case("ConvTranspose", real(1, 4, 3), real(4, 1, 3), real(2), group=2, strides=[3], pads=[3, 1], output_padding=[1])
    case("ConvTranspose", real(1, 1, 2, 2), real(1, 1, 3, 2), strides=[2, 1], auto_pad="SAME_LOWER")
    case("MaxPool AveragePool", image, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1)
    case("MaxPool AveragePool LpPool", line, kernel_shape=[3], strides=[2], pads=[0, 1], ceil_mode=1)
    case("AveragePool", line, kernel_shape=[2], strides=[3], pads=[1, 1], count_include_pad=1)
    case("MaxPool", volume, outputs=2, kernel_shape=[2, 2, 2], strides=[2, 1, 3], dilations=[2, 1, 1])
    case("GlobalAveragePool GlobalLpPool GlobalMaxPool", image)
    case("MaxUnpool", real(1, 1, 2), np.int64([[[1, 2]]]), kernel_shape=[2], strides=[2])
    case("Col2Im", real(1, 4, 6), fixed([3, 3]), fixed([2, 2]), pads=[1, 0, 0, 0])
    small = real(1, 1, 3, 4)
    case("Resize", small, None, fixed([1, 1, 2, 1.5], np.float32), coordinate_transformation_mode="asymmetric",
         nearest_mode="floor")
    case("Resize", small, None, None, fixed([1, 1, 1, 7]), mode="linear",
         coordinate_transformation_mode="pytorch_half_pixel")
    case("Resize", small, None, None, fixed([1, 1, 4, 3]), mode="cubic", coordinate_transformation_mode="align_corners")
    case("Resize", image, None, None, fixed([2, 3]), mode="linear", antialias=1, axes=[2, 3], exclude_outside=1)


def product_cases():
    case("MatMul", real(2, 2, 3), real(3))
    case("Gemm", real(3, 2), real(4, 3), real(4), transA=1, transB=1, alpha=0.5, beta=2.0)
    case("Einsum", real(2, 3), real(3, 2), equation="ij, jk -> ki")
    case("Det", real(2, 3, 3))
    scale, zero = np.float32([0.05])[0, ...], np.uint8([120])[0, ...]
    a, b = whole(2, 3, low=100, high=140, dtype=np.uint8), whole(3, 2, low=100, high=140, dtype=np.uint8)
    case("QuantizeLinear", real(2, 3) * 9, np.float32([0.05, 0.2]), np.int8([3, -4]), axis=0)
    case("DequantizeLinear", a, scale, zero)
    case("DynamicQuantizeLinear", real(5), outputs=3)
    case("MatMulInteger", a, b, zero, np.uint8([110, 130]))
    case("QLinearMatMul", a, scale, zero, b, scale, zero, scale, zero)
    case("ConvInteger", a[None, None], b[None, None, :2], zero, pads=[1, 0, 0, 1])
    case("QLinearConv", a[None, None], scale, zero, b[None, None, :2], scale, zero, scale, zero, np.int32([40]))


def sequence_cases():
    xs, lengths = real(4, 2, 2), np.int32([4, 2])

    def weights(gates, directions):
        return real(directions, gates * 3, 2), real(directions, gates * 3, 3) / 2, real(directions, gates * 6)

    case("RNN", xs, *weights(1, 1), outputs=2, hidden_size=3, direction="reverse", activations=["LeakyRelu"],
         activation_alpha=[0.3])
    for order in (0, 1):
        case("GRU", xs, *weights(3, 2), lengths, real(2, 2, 3), outputs=2, hidden_size=3, direction="bidirectional",
             linear_before_reset=order)
    case("LSTM", xs, *weights(4, 2), lengths, real(2, 2, 3), real(2, 2, 3), real(2, 9), outputs=3, hidden_size=3,
         direction="bidirectional")
    case("LSTM", xs, *weights(4, 1), outputs=3, hidden_size=3, clip=1.0, input_forget=1)
    query, key, value = real(1, 3, 4), real(1, 3, 2), real(1, 3, 2)
    case("Attention", query, key, value, None, real(1, 1, 2, 2), real(1, 1, 2, 2), outputs=3, q_num_heads=2,
         kv_num_heads=1, is_causal=1)
    case("Attention", query[None], query[None], value[None], real(3, 3), softcap=1.5)
    case("RotaryEmbedding", real(1, 1, 2, 6), real(3, 2), real(3, 2), np.int64([[2, 0]]), interleaved=1,
         rotary_embedding_dim=4)
    case("LinearAttention", query, key, value, None, -abs(real(1, 3, 1)), abs(real(1, 3, 1)) / 4, outputs=2,
         q_num_heads=2, kv_num_heads=1)
    case("CausalConvWithState", real(1, 2, 3), real(2, 1, 3), real(2), real(1, 2, 2), outputs=2, activation="silu")


def make_model(nodes, arrays, opset):
    inputs = [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
              for name, array in fed(arrays).items()]
    outputs = [helper.make_empty_tensor_value_info(name) for node in nodes for name in node.output]
    constants = [numpy_helper.from_array(array, name) for name, array in arrays.items() if isinstance(array, Fixed)]
    return helper.make_model(helper.make_graph(nodes, "ops", inputs, outputs, constants), ir_version=11,
                             opset_imports=[helper.make_opsetid("", opset)])


def fed(arrays):
    return {name: array for name, array in arrays.items() if not isinstance(array, Fixed)}


def answers(node, arrays):
    # ONNX Runtime 1.26 lacks these, or for the first Attention case differs from the reference.
    if node.op_type in ("Attention", "CausalConvWithState", "CumProd", "LinearAttention", "Swish"):
        return ReferenceEvaluator(make_model([node], arrays, 27)).run(None, fed(arrays))
    opset = 21 if node.op_type == "GlobalLpPool" else 24
    return onnxruntime.InferenceSession(make_model([node], arrays, opset).SerializeToString()).run(None, fed(arrays))


def main():
    for add_cases in (elementwise_cases, shape_cases, reduction_cases, window_cases, product_cases, sequence_cases):
        add_cases()
    nodes, names, arrays, outputs = [], {}, {}, {}
    for number, (op, inputs, count, attributes) in enumerate(cases):
        # Cases that share an array share an input.
        used = ["" if array is None else names.setdefault(id(array), f"x{len(names)}") for array in inputs]
        own = {name: array for name, array in zip(used, inputs) if name}
        nodes.append(helper.make_node(op, used, [f"{op}.{number}.{i}" for i in range(count)], **attributes))
        outputs.update(zip(nodes[-1].output, answers(nodes[-1], own)))
        arrays.update(own)
    FOLDER.mkdir(exist_ok=True)
    onnx.save(make_model(nodes, arrays, 27), FOLDER / "ops.onnx")
    write_safetensors(FOLDER / "inputs.safetensors", fed(arrays))
    write_safetensors(FOLDER / "outputs.safetensors", outputs)
    for name, graph in COMMAND_MODELS.items():
        header = '<ir_version: 8, opset_import: ["" : 17]>'
        onnx.save(onnx.parser.parse_model(f"{header} {name} {graph}"), FOLDER / f"{name}.onnx")


if __name__ == "__main__":
    main()
