#include <weft/weft.h>

#include <limits>
#include <utility>

#include "tests/backends/ops/family.h"

namespace weft::testing::core_cases {
namespace {

using std::pair;

// Any integers, wrapped into positions along an axis of `x`.
Tensor inside(const Tensor& x, int axis, const Tensor& numbers) { return remainder(numbers, x.shape(axis)); }

// The same, with half of them counted from the end.
Tensor either_end(const Tensor& x, int axis, const Tensor& numbers) {
  return remainder(numbers, 2 * x.shape(axis)) - x.shape(axis);
}

// Masks that depend on the data, so that some queries attend to no key.
Tensors masked_attention(const Tensor& query, const Tensor& key, const Tensor& value) {
  const Tensor lead = slice(query, -1, 0, 1) - matrix_transpose(slice(key, -1, 0, 1));
  const Tensor bias = where(lead > 0, lead, -std::numeric_limits<double>::infinity());
  return {attention(query, key, value, {.mask = lead > 0}),
          attention(query, key, value, {.mask = bias, .causal = true})};
}

Tensors resized(const Tensor& x, const Tensor& like, Interpolation mode) {
  return {resize(x, like.shape(0), like.shape(1), {mode}),
          resize(x, like.shape(0), like.shape(1), {mode, true})};
}

Tensors both(const pair<Tensor, Tensor>& results) { return {results.first, results.second}; }

Tensors every_update(const Tensor::Selection& part, const Tensor& values) {
  return {part.set(values), part.add(values), part.mul(values), part.min(values), part.max(values)};
}

// Every reduction, with and without self, at the positions that `numbers` wrap to.
Tensors every_reduce(decltype(&scatter_reduce) op, const Tensor& self, int axis, const Tensor& numbers,
                     const Tensor& source) {
  Tensors results;
  for (const Reduce how : {Reduce::sum, Reduce::prod, Reduce::mean, Reduce::amax, Reduce::amin}) {
    for (const bool include_self : {true, false})
      results.push_back(op(self, axis, inside(self, axis, numbers), source, how, {include_self}));
  }
  return results;
}

// Of the type of `x`, and weak if that is.
Tensor identity_like(const Tensor& x) { return where(eye(x.shape(-1), bool_), ones_like(x), zeros_like(x)); }

// From mild numbers, matrices so near the identity that their condition is below 3.
Tensor near_identity(const Tensor& x) { return identity_like(x) + x / (8 * x.shape(-1) + 8); }

// The same with their rows rotated, so that each step of an elimination swaps two of them.
Tensor needs_pivots(const Tensor& x) { return roll(near_identity(x), 1, -2); }

// ---- Loops. Their steps are exact on the inputs that the table gives them. ----

Tensors running_total(const Tensor& init, const Tensor& xs, ScanOptions options = {}) {
  return both(scan([](Tensor total, Tensor x) { return pair{total + x, total}; }, init, xs, options));
}

Tensors moving_average(const Tensor& init, const Tensor& xs, const Tensor& rate) {
  const auto step = [&](Tensor level, Tensor x) {
    level += abs(rate) / 4 * (x - level);
    return pair{level, level};
  };
  return both(scan(step, init, xs));
}

Tensors swap_carries(const Tensor& u, const Tensor& v, const Tensor& xs) {
  return both(fold([](const pair<Tensor, Tensor>& c, Tensor x) { return pair{c.second, c.first - x}; },
                   pair{u, v}, xs));
}

Tensors recurrence(const Tensor& init, const Tensor& xs, const Tensor& weights) {
  const auto step = [&](Tensor state, Tensor x) {
    state = clip(floor(matmul(state, weights)) + x, -4, 4);
    return pair{state, sum(state, -1)};
  };
  return both(scan(step, init, xs));
}

Tensors nested_loops(const Tensor& init, const Tensor& rows) {
  const auto step = [](Tensor outer, Tensor row) {
    return scan([&](Tensor inner, Tensor x) { return pair{x - inner, inner + outer}; }, outer, row);
  };
  return both(scan(step, init, rows));
}

Tensor fill_rows(const Tensor& xs) {
  const auto step = [&](Tensor table, Tensor t) {
    return update_slice(table, 0, xs.shape(0) - 1 - t, dynamic_slice(xs, 0, t, 1) * 2);
  };
  return fold(step, zeros_like(xs), arange(xs.shape(0)));
}

Tensors grow_until_large(const Tensor& x) {
  using State = pair<Tensor, Tensor>;
  const auto step = [](const State& s) {
    return State{where(abs(s.first) < 9, abs(s.first) * 2 + 1, s.first), s.second + 1};
  };
  return both(
      while_loop([](const State& s) { return any(abs(s.first) < 9); }, step, State{x, zeros({}, i32)}));
}

// Some inputs reach the bound, and some end before it.
Tensor double_while_small(const Tensor& x) {
  return while_loop([](const Tensor& v) { return sum(abs(v)) < 40; }, [](const Tensor& v) { return v * 2; },
                    x, {.max_steps = 3});
}

Tensors sum_rows_while_small(const Tensor& init, const Tensor& rows) {
  using State = pair<Tensor, Tensor>;
  const auto keep_going = [&](const State& s) { return (s.second < rows.shape(0)) & (sum(s.first) < 20); };
  const auto step = [&](const State& s) { return State{roll(s.first, 1) + rows[s.second], s.second + 1}; };
  return both(while_loop(keep_going, step, State{init, zeros({}, i64)}));
}

Tensors both_branches(const Tensor& x, const Tensor& y, const Tensor& flag) {
  const auto choose = [&](const Tensor& predicate) {
    return cond(predicate, [&] { return pair{x, flip(y)}; }, [&] { return pair{y, y}; });
  };
  const auto [a, b] = choose(flag);
  const auto [c, d] = choose(~flag);
  return {a, b, c, d};
}

Tensors add_or_restart(const Tensor& init, const Tensor& xs) {
  const auto step = [](Tensor total, Tensor x) {
    const Tensor next =
        cond(sum(x) > 0, [&] { return total + x; }, [&] { return grow_until_large(x).front(); });
    return pair{next, total};
  };
  return both(scan(step, init, xs));
}

// Running totals that start again at each flag.
Tensor segment_totals(const Tensor& flags, const Tensor& x, AssociativeScanOptions options) {
  const auto combine = [](const pair<Tensor, Tensor>& p, const pair<Tensor, Tensor>& q) {
    return pair{p.first | q.first, where(q.first, q.second, p.second + q.second)};
  };
  return associative_scan(combine, pair{flags, x}, options).second;
}

Tensor product_by_own_rule(const Tensor& x, const Tensor& y) {
  using Factors = pair<Tensor, Tensor>;
  const auto backward = [](const Tensor& cotangent, const Tensor&, const Factors& p) {
    return Factors{cotangent * p.second, cotangent * p.first};
  };
  return custom_gradient([](const Factors& p) { return p.first * p.second; }, backward)(Factors{x, y});
}

Tensor centred_under_jit(const Tensor& x) {
  static const auto centre =
      jit([](Tensor rows, bool, bool) { return rows * rows.shape(1) - sum(rows, 1, keepdims); });
  // Plain values are part of the key, so that one sweep never replays the traces of another.
  return centre(x, x.shape(0).is_static(), x.shape(1).is_static());
}

// clang-format off
const Family family{
  // ---- Create ----
  {"zeros",      "mild[n]",   widths,  bits,     OP(zeros({2, x.shape(0)}, x.dtype()), zeros_like(x))},
  {"ones",       "mild[n]",   widths,  bits,     OP(ones({x.shape(0), 2}, x.dtype()), ones_like(x))},
  {"full",       "mild[n]",   numbers, bits,     OP(full(x.shape(), 7, x.dtype()), full_like(x, x.shape(0)))},
  {"arange",     "mild[n]",   numbers, bits,     OP(arange(x.shape(0), x.dtype()))},
  {"arange_by",  "mild[n]",   plain,   value,    OP(arange(2, x.shape(0), 3, x.dtype()), arange(x.shape(0), -1, -2))},
  {"linspace",   "mild[n]",   floats,  relative, OP(linspace(-1, 2.5, x.shape(0), x.dtype()))},
  {"eye",        "mild[m,n]", widths,  bits,     OP(eye(x.shape(1), x.dtype()), eye(x.shape(0), x.shape(1)))},
  {"tril",       "wild[m,n]", widths,  bits,     OP(tril(x, 1))},
  {"triu",       "wild[k,m,n]", widths, bits,    OP(triu(x))},
  {"one_hot",    "mild[m] mild[n]", {i32, u8}, bits, OP(one_hot(x, y.shape(0)))},

  // ---- Casts ----
  {"to_bool", "wild[n]", every, bits, OP(x.to(bool_))},
  {"to_u8",   "wild[n]", every, bits, OP(x.to(u8))},
  {"to_i8",   "wild[n]", every, bits, OP(x.to(i8))},
  {"to_i16",  "wild[n]", every, bits, OP(x.to(i16))},
  {"to_i32",  "wild[n]", every, bits, OP(x.to(i32))},
  {"to_u32",  "wild[n]", every, bits, OP(x.to(u32))},
  {"to_i64",  "wild[n]", every, bits, OP(x.to(i64))},
  {"to_u64",  "wild[n]", every, bits, OP(x.to(u64))},
  {"to_f16",  "wild[n]", every, bits, OP(x.to(f16))},
  {"to_bf16", "wild[n]", every, bits, OP(x.to(bf16))},
  {"to_f32",  "wild[n]", every, bits, OP(x.to(f32))},
  {"to_f64",  "wild[n]", every, bits, OP(x.to(f64))},
  {"there_and_back", "wild[n]", wide, bits, OP(x.to(f16).to(x.dtype()), x.to(i8).to(x.dtype()))},

  // ---- Arithmetic ----
  {"add",          "wild[n] wild[n]",         every,    bits,       OP(x + y)},
  {"subtract",     "wild[n] wild[n]",         numbers,  bits,       OP(x - y)},
  {"multiply",     "wild[n] wild[n]",         every,    bits,       OP(x * y)},
  {"divide",       "wild[n] wild[n]",         every,    bits,       OP(x / y)},
  {"negative",     "wild[n]",                 numbers,  bits,       OP(-x)},
  {"pow",          "wild[n] wild[n]",         floats,   elementary, OP(pow(x, y))},
  {"pow_integers", "wild[n] count[n]",        integers, bits,       OP(pow(x, y))},
  {"pow_numbers",  "wild[n]",                 wide,     elementary, OP(pow(x, 2), pow(x, 3), pow(x, -1), pow(2, x))},
  {"floor_divide", "wild[n] divisor[n]",      numbers,  bits,       OP(floor_divide(x, y))},
  {"remainder",    "wild[n] divisor[n]",      numbers,  bits,       OP(remainder(x, y))},
  {"by_constants", "wild[n]",                 integers, bits,       OP(floor_divide(x, 7), remainder(x, 8))},
  {"minimum",      "wild[n] wild[n]",         every,    value,      OP(minimum(x, y))},
  {"maximum",      "wild[n] wild[n]",         every,    value,      OP(maximum(x, y))},
  {"clip",         "wild[n]",                 numbers,  bits,       OP(clip(x, 1, 3))},
  {"abs",          "wild[n]",                 numbers,  bits,       OP(abs(x))},
  {"sign",         "wild[n]",                 numbers,  value,      OP(sign(x))},
  {"floor",        "wild[n]",                 promoted, bits,       OP(floor(x))},
  {"ceil",         "wild[n]",                 promoted, bits,       OP(ceil(x))},
  {"round",        "wild[n]",                 promoted, bits,       OP(round(x))},
  {"trunc",        "wild[n]",                 promoted, bits,       OP(trunc(x))},
  {"square",       "wild[n]",                 numbers,  bits,       OP(square(x))},
  {"sqrt",         "wild[n]",                 promoted, bits,       OP(sqrt(x))},
  {"rsqrt",        "wild[n]",                 promoted, elementary, OP(rsqrt(x))},
  {"reciprocal",   "wild[n]",                 promoted, bits,       OP(reciprocal(x))},
  {"multiply_add", "mild[n] mild[n] mild[n]", promoted, value,      OP(x * y + z, z - x * x)},
  {"identities",   "wild[n]",                 floats,   bits,       OP(x + 0, x * 0, x * 1, 0 - x, x - x, x / 3)},
  {"with_size",    "mild[n]",                 plain,    bits,       OP(x * x.shape(0), x / (x.shape(0) + 1))},

  // ---- Broadcasting ----
  {"by_scalar",     "wild[m,n] wild[]",                  numbers, bits, OP(x - y)},
  {"by_row",        "wild[m,n] wild[n]",                 widths,  bits, OP(x + y)},
  {"by_column",     "wild[m,n] wild[m,1]",               widths,  bits, OP(x * y)},
  {"outer",         "wild[m,1] wild[1,n]",               widths,  bits, OP(x + y)},
  {"rank_3",        "wild[m,1,n] wild[1,k,n]",           plain,   bits, OP(x - y)},
  {"rank_4",        "wild[2,1,m,1] wild[k,1,n] flag[m,n]", plain, bits, OP(where(z, x, y))},
  {"short_rows",    "wild[n,3] wild[3]",                 widths,  bits, OP(x * y)},

  // ---- Functions ----
  {"exp",       "wild[n]",         promoted, elementary, OP(exp(x))},
  {"expm1",     "wild[n]",         floats,   elementary, OP(expm1(x))},
  {"log",       "wild[n]",         promoted, elementary, OP(log(x))},
  {"log1p",     "wild[n]",         floats,   elementary, OP(log1p(x))},
  {"log2",      "wild[n]",         floats,   elementary, OP(log2(x))},
  {"sin",       "wild[n]",         floats,   elementary, OP(sin(x))},
  {"cos",       "wild[n]",         floats,   elementary, OP(cos(x))},
  {"tan",       "wild[n]",         floats,   elementary, OP(tan(x))},
  {"asin",      "wild[n]",         floats,   elementary, OP(asin(x))},
  {"acos",      "wild[n]",         floats,   elementary, OP(acos(x))},
  {"atan",      "wild[n]",         floats,   elementary, OP(atan(x))},
  {"atan2",     "wild[n] wild[n]", floats,   elementary, OP(atan2(x, y))},
  {"sinh",      "wild[n]",         floats,   elementary, OP(sinh(x))},
  {"cosh",      "wild[n]",         floats,   elementary, OP(cosh(x))},
  {"tanh",      "wild[n]",         floats,   elementary, OP(tanh(x))},
  {"erf",       "wild[n]",         floats,   elementary, OP(erf(x))},
  {"lgamma",    "wild[n]",         floats,   relative,   OP(lgamma(x))},
  {"logaddexp", "wild[n] wild[n]", floats,   relative,   OP(logaddexp(x, y))},

  // ---- Logic ----
  {"equal",         "wild[n] wild[n]",         every,    bits, OP(x == y)},
  {"not_equal",     "wild[n] wild[n]",         every,    bits, OP(x != y)},
  {"less",          "wild[n] wild[n]",         every,    bits, OP(x < y)},
  {"less_equal",    "wild[n] wild[n]",         every,    bits, OP(x <= y)},
  {"greater",       "wild[n] wild[n]",         every,    bits, OP(x > y)},
  {"greater_equal", "wild[n] wild[n]",         every,    bits, OP(x >= y)},
  {"bit_and",       "wild[n] wild[n]",         bitwise,  bits, OP(x & y)},
  {"bit_or",        "wild[n] wild[n]",         bitwise,  bits, OP(x | y)},
  {"bit_xor",       "wild[n] wild[n]",         bitwise,  bits, OP(x ^ y)},
  {"bit_not",       "wild[n]",                 bitwise,  bits, OP(~x)},
  {"left_shift",    "wild[n] count[n]",        integers, bits, OP(left_shift(x, y))},
  {"right_shift",   "wild[n] count[n]",        integers, bits, OP(right_shift(x, y))},
  {"logical_and",   "wild[n] wild[n]",         widths,   bits, OP(logical_and(x, y))},
  {"logical_or",    "wild[n] wild[n]",         widths,   bits, OP(logical_or(x, y))},
  {"logical_not",   "wild[n]",                 widths,   bits, OP(logical_not(x))},
  {"where",         "wild[n] wild[n] flag[n]", every,    bits, OP(where(z, x, y))},
  {"isnan",         "wild[n]",                 promoted, bits, OP(isnan(x))},
  {"isinf",         "wild[n]",                 promoted, bits, OP(isinf(x))},
  {"isfinite",      "wild[n]",                 promoted, bits, OP(isfinite(x))},
  {"nan_to_num",    "wild[n]",                 promoted, bits, OP(nan_to_num(x), nan_to_num(x, 1, 2, 3))},
  {"isclose",       "wild[n] wild[n]",         wide,     bits, OP(isclose(x, y, 0.5, 1))},
  {"allclose",      "term[n] mild[n]",         wide,     bits, OP(allclose(x, y), allclose(x, y, 0, 8))},

  // ---- Reductions: along rows, and across them ----
  {"sum",       "term[m,n]",   every,    value,    OP(sum(x, -1), sum(x, 0, keepdims))},
  {"prod",      "factor[m,n]", every,    value,    OP(prod(x, -1), prod(x, 0, keepdims))},
  {"mean",      "mild[m,n]",   every,    relative, OP(mean(x, -1), mean(x, 0, keepdims))},
  {"var",       "mild[m,n]",   every,    relative, OP(var(x, -1))},
  {"stddev",    "mild[m,n]",   every,    relative, OP(stddev(x, 0, keepdims, Ddof{1}))},
  {"max",       "term[m,n]",   every,    value,    OP(max(x, -1), max(x, 0, keepdims)),       refuses_empty},
  {"min",       "term[m,n]",   every,    value,    OP(min(x, -1), min(x, 0, keepdims)),       refuses_empty},
  {"argmax",    "term[m,n]",   every,    bits,     OP(argmax(x, -1), argmax(x, 0, keepdims)), refuses_empty},
  {"argmin",    "term[m,n]",   every,    bits,     OP(argmin(x, -1), argmin(x, 0, keepdims)), refuses_empty},
  {"any",       "sparse[m,n]", every,    bits,     OP(any(x, -1), any(x, 0, keepdims))},
  {"all",       "dense[m,n]",  every,    bits,     OP(all(x, -1), all(x, 0, keepdims))},
  {"logsumexp", "mild[m,n]",   every,    relative, OP(logsumexp(x, -1))},

  // ---- Reductions over several axes, and their accuracy ----
  {"sum_axes",       "mild[m,k,n]", plain, value,    OP(sum(x), sum(x, {0, 2}), sum(x, 1))},
  {"extremes_axes",  "term[m,k,n]", plain, value,    OP(max(x), min(x, {0, 2}), argmax(x)), refuses_empty},
  {"moments_axes",   "mild[m,2,n]", wide,  relative, OP(mean(x), var(x, {0, 2}))},
  {"logsumexp_axes", "term[m,2,n]", wide,  relative, OP(logsumexp(x, {0, 2}), logsumexp(x, 0, keepdims))},
  {"long_sum",       "positive[n]", wide,  relative, OP(sum(tile(x, {4099})), sum(tile(x, {4099, 1}), 0))},
  {"var_far",        "far[m,n]",    wide,  relative, OP(var(x, -1))},

  // ---- Move ----
  {"reshape",          "wild[n,6]",       widths, bits, OP(reshape(x, {3, x.shape(0) * 2}), reshape(x, {-1, 2}))},
  {"reshape_axes",     "wild[m,n]",       plain,  bits, OP(reshape(x, {x.shape(1), x.shape(0)}))},
  {"flatten",          "wild[m,k,n]",     plain,  bits, OP(flatten(transpose(x)), flatten(x, 1))},
  {"transpose",        "wild[m,n]",       widths, bits, OP(transpose(x))},
  {"transpose_order",  "wild[m,k,n]",     plain,  bits, OP(transpose(x, {1, 2, 0}))},
  {"matrix_transpose", "wild[k,m,n]",     plain,  bits, OP(matrix_transpose(x))},
  {"swapaxes",         "wild[m,k,n]",     plain,  bits, OP(swapaxes(x, 0, 1))},
  {"moveaxis",         "wild[m,k,n]",     plain,  bits, OP(moveaxis(x, -1, 0))},
  {"squeeze",          "wild[n,1]",       plain,  bits, OP(squeeze(x, 1))},
  {"squeeze_all",      "wild[1,n]",       plain,  bits, OP(squeeze(x)), false, "the rank is lower at size 1"},
  {"unsqueeze",        "wild[m,n]",       plain,  bits, OP(unsqueeze(x, 1))},
  {"broadcast_to",     "wild[m,1] mild[n]", widths, bits, OP(broadcast_to(x, {2, x.shape(0), y.shape(0)}))},
  {"flip",             "wild[m,n]",       widths, bits, OP(flip(x, 1), flip(x))},
  {"roll",             "wild[m,n]",       widths, bits, OP(roll(x, 2, 1), roll(x, -1))},
  {"select",           "wild[m+1,n+2]",   widths, bits, OP(select(x, 0, -1), select(x, 1, 1))},
  {"select_ends",      "wild[m+1,n+1]",   plain,  bits, OP(select(x, 0, 0), select(x, 1, -1))},
  {"slice",            "wild[m,n]",       widths, bits, OP(slice(x, 1, 1, -1), slice(x, 0, -2, 100))},
  {"slice_by",         "wild[m,n]",       widths, bits, OP(slice(x, 1, 1, {}, 2), slice(x, 1, -2, {}, -3))},
  {"index",            "wild[m+1,n]",     plain,  bits, OP(x[{-1, Range{1, 8}}])},
  {"dynamic_slice",    "wild[m+2,n+2] start[]", widths, bits,
   OP(dynamic_slice(x, 1, y, x.shape(1) - 2), dynamic_slice(x, 0, y, x.shape(0) - 2))},
  {"update_slice",     "wild[m,n+3] start[] wild[m,n]", widths, bits, OP(update_slice(x, 1, y, z))},
  {"update_rows",      "wild[m+3,n] start[] wild[1,n]", plain,  bits, OP(update_slice(x, 0, y, z))},
  {"block",            "wild[m+2,n+3] start[] wild[m,n]", widths, bits,
   OP(dynamic_slice(x, {2 - y, y}, z.shape()), update_slice(x, {2 - y, y}, z))},
  {"at_block",         "mild[m+3,n+1] start[] mild[n+1]", plain, value,
   OP(x.at({Range{1, -1}, Range{1, -1}}).set(z[Range{1, -1}]), x.at({y - 3, Range{.step = -1}}).add(z), x.at({y, -1}).mul(z[0]))},
  {"at_steps",         "mild[m,n] mild[n]", plain, value,
   OP(x.at({Range{1, {}, 2}, Range{.step = -3}}).set(y[Range{.step = 3}]), x.at({ellipsis, Range{.step = 2}}).add(y[Range{.step = 2}]))},
  {"whole_window",     "wild[m,n] start[]", plain, bits,
   OP(dynamic_slice(x, 1, y * 0, x.shape(1)), update_slice(x, 0, y * 0, flip(x)))},
  {"concatenate",      "wild[m,n] wild[m,k]", widths, bits, OP(concatenate({x, y, x}, 1))},
  {"concatenate_rows", "wild[m,n] wild[k,n]", plain,  bits, OP(concatenate({x, y}))},
  {"stack",            "wild[n] wild[n]", widths, bits, OP(stack({x, y}), stack({x, y}, -1))},
  {"split",            "wild[m,3n]",      plain,  bits, OP(split(x, 3, 1))},
  {"split_sizes",      "wild[m,n+2]",     plain,  bits, OP(split_sizes(x, {2, x.shape(1) - 2}, 1))},
  {"split_halves",     "wild[m,n]",       plain,  bits, OP(split_sizes(x, {x.shape(1) / 2, (x.shape(1) + 1) / 2}, 1))},
  {"pad",              "wild[m,n]",       widths, bits, OP(pad(x, 1, 2, 1, 1), pad(x, 0, 0, 2))},
  {"tile",             "wild[m,n]",       plain,  bits, OP(tile(x, {2, 3}))},
  {"repeat",           "wild[m,n]",       plain,  bits, OP(repeat(x, 3, 1), repeat(x, 2))},
  {"diag",             "wild[n]",         widths, bits, OP(diag(x, 1))},
  {"diagonal",         "wild[m,n]",       widths, bits, OP(diagonal(x), diagonal(x, 1), diag(x, -1))},

  // ---- Index ----
  {"take",           "wild[m,n] place[n]",          widths, bits,  OP(take(x, either_end(x, 1, y), 1))},
  {"take_rows",      "wild[k+1,n] place[b,m]",      widths, bits,  OP(take(x, either_end(x, 0, y)))},
  {"take_middle",    "wild[m,k+1,n] place[2,3]",    plain,  bits,  OP(take(x, inside(x, 1, y).to(u8), -2))},
  {"take_one",       "wild[m+1,n+1] place[]",       plain,  bits,  OP(x[either_end(x, 0, y)], x[{Range{}, either_end(x, 1, y)}])},
  {"take_points",    "wild[m+1,b,n+1] place[k,1] place[c]", widths, bits, OP(x[{either_end(x, 0, y), Range{}, either_end(x, 2, z)}])},
  {"take_fused",     "mild[m+1,n] place[k]",        plain,  value, OP(sum(take(x * 2, inside(x, 0, y)), 0), sum(x, 1)[inside(x, 0, y)])},
  {"gather",         "wild[m,n] place[m,n]",        widths, bits,  OP(gather(x, 1, inside(x, 1, y)), gather(x, 0, inside(x, 0, y)))},
  {"gather_shorter", "wild[m+2,k+1,n+1] place[m,b,n]", plain, bits, OP(gather(x, 1, inside(x, 1, y)))},
  {"gather_labels",  "mild[m,n+1] place[m,1]",      wide, relative, OP(gather(log_softmax(x), 1, inside(x, 1, y)))},

  // ---- Scatter and sort ----
  {"scatter",         "wild[m+1,n] place[k,n] wild[k,n]", widths, bits, OP(scatter(x, 0, inside(x, 0, y), z))},
  {"scatter_add",     "wild[m,n+1] place[m,k] wild[m,k]", plain, value, OP(scatter_add(x, 1, inside(x, 1, y).to(i32), z))},
  {"scatter_shorter", "wild[m+1,k+1,n+2] place[m,b,n] wild[m+2,b+1,n+1]", plain, value,
   OP(scatter(x, 1, inside(x, 1, y), z), scatter_reduce(x, -2, inside(x, 1, y), z, Reduce::mean, {false}))},
  {"scatter_reduce",  "wild[3,n] place[4,n] wild[4,n]",   numbers, value, OP(every_reduce(scatter_reduce, x, 0, y, z))},
  {"scatter_last",    "wild[2,3] place[2,n] wild[2,n]",   numbers, value, OP(every_reduce(scatter_reduce, x, 1, y, z))},
  {"scatter_rows",    "wild[m+1,n] place[k,1] wild[k,n]", plain, value,
   OP(scatter_reduce(x, 0, broadcast_to(inside(x, 0, y).to(i32), z.shape()), z, Reduce::mean))},
  {"index_reduce",    "wild[2,3,n] place[4] wild[2,4,n]", numbers, value, OP(every_reduce(index_reduce, x, 1, y, z))},
  {"index_reduce_fused", "mild[m+1,n] place[k] mild[k,1]", plain, value,
   OP(index_reduce(x, 0, inside(x, 0, y), take(x, inside(x, 0, y + 1)) * z, Reduce::amax))},
  {"at_points",       "mild[m+1,b,n+1] place[k] mild[k,b]", plain, value, OP(every_update(x.at({either_end(x, 0, y), Range{}, either_end(x, 2, y)}), z))},
  {"segment_reduce",  "wild[k,n] place[k] flag[m+1]",     plain, value,
   OP(segment_reduce(x, inside(z, 0, y), z.shape(0), Reduce::sum), segment_reduce(x, inside(z, 0, y), z.shape(0), Reduce::amin))},
  {"sort",            "wild[m,n]",     every, bits, OP(sort(x), sort(x, 0, {.descending = true}))},
  {"argsort",         "wild[m,n]",     every, bits, OP(argsort(x, 0), argsort(x, 1, {.descending = true}))},
  {"topk",            "wild[m,n+1,k]", plain, bits, OP(both(topk(x, (x.shape(1) + 1) / 2, 1)))},

  // ---- Matrix products ----
  {"matmul",         "term[m,k] term[k,n]",           numbers, value, OP(matmul(x, y))},
  {"matmul_vectors", "mild[m,n] mild[n]",             plain,   value, OP(matmul(x, y), matmul(y, transpose(x)), matmul(y, y))},
  {"matmul_batched", "mild[n,1,m,k] mild[2,k,3]",     plain,   value, OP(matmul(x, y))},
  {"matmul_large",   "term[m,k+32] mild[k+32,n+32]",  wide,    value, OP(matmul(x, y))},
  {"matmul_turned",  "mild[2,m+16,k] mild[n+256,k]",  wide,    value, OP(matmul(x, transpose(y)))},
  {"matmul_chain",   "mild[m,k] mild[k,n] mild[n,2]", plain,   value, OP(matmul(x, y, z))},

  {"outer_product",  "wild[b,m] wild[n]",             numbers, bits,  OP(outer(x, y))},
  {"trace",          "mild[b,m,n]",                   plain,   value, OP(trace(x), trace(x, -1))},

  // ---- Einsum ----
  {"einsum",          "term[m,k] term[k,n]",           numbers, value, OP(einsum("ij,jk->ki", x, y))},
  {"einsum_one",      "mild[n,m,n]",                   plain,   value,
   OP(einsum("iji", x), einsum("iji->ji", x), einsum("ijk->kj", x), einsum("i...i", x))},
  {"einsum_batched",  "mild[b,1,m,k] mild[2,n,k]",     plain,   value,
   OP(einsum("...ik,...jk", x, y), einsum("bhik,hjk->jbi", x, y))},
  {"einsum_inner",    "mild[m,k,n] mild[n,k]",         plain,   value,
   OP(einsum("ijk,kj", x, y), einsum("ijk,kj->jik", x, y), einsum("ijk,lm->im", x, y))},
  {"einsum_many",     "mild[m,k] mild[k,k,n] mild[n]", plain,   value,
   OP(einsum("ij,jjk,k", x, y, z), einsum("k,ij,jlk,il->i", z, x, y, x))},

  // ---- Square matrices ----
  {"solve",            "mild[b,n,n] mild[n,k]",   wide, factorised, OP(solve(needs_pivots(x), y))},
  {"solve_shared",     "mild[n,n] mild[b,n,2] mild[n]", wide, factorised,
   OP(solve(needs_pivots(x), y), solve(needs_pivots(x), z))},
  {"solve_triangular", "mild[b,1,n,n] mild[c,n,k]", wide, factorised,
   OP(solve_triangular(near_identity(x), y), solve_triangular(near_identity(x), y, {.lower = true, .unit_diagonal = true}))},
  {"inv",              "mild[b,n,n]",             wide, factorised, OP(inv(needs_pivots(x)))},
  {"det",              "mild[b,n,n]",             wide, factorised, OP(det(needs_pivots(x)))},
  {"slogdet",          "mild[b,n,n]",             wide, factorised, OP(both(slogdet(needs_pivots(x) * -2)))},
  {"cholesky",         "mild[b,n,n]",             wide, factorised, OP(cholesky(near_identity(x)))},

  // ---- Convolution and pooling ----
  {"conv1d",           "mild[m,2k,n+3] mild[4,k,3]",       plain,    value,
   OP(conv1d(x, y, {.stride = 2, .padding = 1, .dilation = 2, .groups = 2}))},
  {"conv2d",           "term[m,k,3,n+3] mild[3,k,2,3]",    numbers,  value, OP(conv2d(x, y))},
  {"conv2d_options",   "term[2,4,n+1,m+1] mild[2k,2,3,2]", wide,     value,
   OP(conv2d(x, y, {.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 3}, .groups = 2}))},
  {"conv2d_window",    "mild[2,m+3,n+2] mild[3,2,m+1,n+1]", wide,    value, OP(conv2d(x, y, {.stride = {1, 2}}))},
  {"conv2d_depthwise", "term[m,8,n+1,k+1] mild[8,1,3,3]",  wide,     value, OP(conv2d(x, y, {.padding = 1, .groups = 8}))},
  {"conv1d_axes",      "mild[b,k,n+1] mild[c,k,n+1]",      {f32},    value, OP(conv1d(x, y, {.padding = 1}))},
  {"conv2d_axes",      "mild[b,k,m+1,n+1] mild[c,k,m+1,n+1]", {f32}, value, OP(conv2d(x, y, {.padding = 1}))},
  {"pool_axes",        "mild[b,k,m+1,n+1]",                {f32},    relative,
   OP(max_pool2d(x, 3, {.stride = 2, .padding = 1}), avg_pool2d(x, 3, {.stride = 2, .padding = 1}))},
  {"max_pool2d",       "term[m,k,4,n+2]",                  every,    value, OP(max_pool2d(x, 2))},
  {"max_pool2d_edges", "term[2,m+2,n+1]",                  plain,    value,
   OP(max_pool2d(x, {2, 3}, {.stride = 2, .padding = 1, .dilation = {2, 1}, .ceil_mode = true}))},
  {"avg_pool2d",       "mild[m,k,4,n+3]",                  promoted, relative, OP(avg_pool2d(x, {2, 3}))},
  {"avg_pool2d_edges", "mild[2,m+1,n+1]",                  wide,     relative,
   OP(avg_pool2d(x, 3, {.stride = 2, .padding = 1, .ceil_mode = true}),
      avg_pool2d(x, {2, 3}, {.stride = Pair{2, 1}, .padding = 1, .ceil_mode = true, .count_include_pad = false}))},

  // ---- Networks ----
  {"relu",           "wild[n]",                     promoted, value,    OP(relu(x))},
  {"sigmoid",        "wild[n]",                     promoted, relative, OP(sigmoid(x))},
  {"silu",           "wild[n]",                     floats,   relative, OP(silu(x))},
  {"softplus",       "wild[n]",                     floats,   relative, OP(softplus(x))},
  {"gelu",           "wild[n]",                     floats,   relative, OP(gelu(x))},
  {"gelu_tanh",      "wild[n]",                     floats,   relative, OP(gelu_tanh(x))},
  {"softmax",        "term[m,n]",                   floats,   relative, OP(softmax(x), softmax(x, 0))},
  {"log_softmax",    "term[m,n]",                   floats,   relative, OP(log_softmax(x), log_softmax(x, 0))},
  {"softmax_far",    "far[m,n]",                    wide,     relative, OP(softmax(x), log_softmax(x))},
  {"layer_norm",     "term[m,n] factor[n] mild[n]", floats,   relative, OP(layer_norm(x, y, z))},
  {"layer_norm_2d",  "mild[2,m,n] factor[m,n] mild[m,n]", wide, relative, OP(layer_norm(x, y, z, 0.25))},
  {"layer_norm_far", "far[m,n] factor[n] mild[n]",  wide,     relative, OP(layer_norm(x, y, z))},
  {"rms_norm",       "term[m,n] factor[n]",         floats,   relative, OP(rms_norm(x, y))},
  {"rms_norm_2d",    "mild[k,m,n] factor[m,n]",     wide,     relative, OP(rms_norm(x, y, 0.25))},
  {"linear",         "mild[b,m,k] mild[n,k] mild[n]", promoted, value,  OP(linear(x, y), linear(x, y, z))},
  {"attention",      "positive[b,m,k] positive[b,n,k] positive[b,n,c]", floats, relative, OP(attention(x, y, z))},
  {"attention_causal", "positive[2,k,m,4] positive[2,1,n,4] positive[n,3]", wide, relative,
   OP(attention(x, y, z, {.causal = true, .scale = 2}))},
  {"attention_masked", "positive[k,m,4] positive[k,n,4] positive[k,n,3]", floats, relative, OP(masked_attention(x, y, z))},
  {"resize",          "wild[b,m+1,k+1] flag[c,n]",   widths, bits,     OP(resize(x, y.shape(0), y.shape(1)))},
  {"resize_both",     "positive[m,n] flag[2m,3n]",   wide,   relative, OP(resized(x, y, Interpolation::bicubic))},
  {"resize_bilinear", "positive[m+1,k+1] flag[c,n]", floats, relative, OP(resized(x, y, Interpolation::bilinear))},
  {"resize_bicubic",  "positive[b,m+1,k+1] flag[c,n]", promoted, relative, OP(resized(x, y, Interpolation::bicubic))},

  // ---- Random ----
  {"key",         "key[n]",           {u64},  bits,     OP(rng::key(7).bits ^ x)},
  {"split_key",   "key[m] mild[n]",   {u64},  bits,     OP(rng::split({x}).second.bits, rng::split({x}, y.shape(0)).bits)},
  {"fold_in",     "key[m,1] wild[n]", {i64, u8, i32}, bits, OP(rng::fold_in({x}, y).bits)},
  {"uniform",     "key[] mild[m,k,n]", floats, bits,    OP(rng::uniform({x}, y.shape(), y.dtype()))},
  {"normal",      "key[b] mild[m,n]", floats, relative, OP(rng::normal({x}, y.shape(), y.dtype()))},
  {"bernoulli",   "key[] positive[n]", wide,  bits,     OP(rng::bernoulli({x}, y), rng::bernoulli({x}, y, {2, y.shape(0)}))},
  {"categorical", "key[] mild[m,n+1]", wide,  bits,     OP(rng::categorical({x}, y))},

  // ---- Prefixes ----
  {"cumsum",       "term[m,n]",   every,    value,    OP(cumsum(x, -1), cumsum(x, 0))},
  {"cumprod",      "factor[m,n]", numbers,  relative, OP(cumprod(x, -1))},
  {"cummax",       "wild[m,n]",   every,    value,    OP(cummax(x, 0))},
  {"cummin",       "wild[n]",     widths,   value,    OP(cummin(x, 0))},
  {"logcumsumexp", "term[m,n]",   promoted, relative, OP(logcumsumexp(x, -1))},
  {"associative_scan", "flag[m,n] mild[m,n]", plain, value,
   OP(segment_totals(x, y, {}), segment_totals(x, y, {1, true, CombineMode::pointwise}))},

  // ---- Control ----
  {"scan",         "mild[n] term[m,n]",             every,  value,    OP(running_total(x, y))},
  {"scan_reverse", "mild[m] mild[m,n]",             plain,  value,    OP(running_total(x, y, {.axis = 1, .reverse = true}))},
  {"scan_capture", "positive[n] positive[m,n] factor[n]", wide, relative, OP(moving_average(x, y, z))},
  {"scan_matmul",  "mild[k,n] mild[m,k,n] mild[n,n]", wide, value,    OP(recurrence(x, y, z))},
  {"scan_nested",  "mild[k] mild[m,n,k]",           plain,  value,    OP(nested_loops(x, y))},
  {"fold",         "mild[n] mild[n] mild[m,n]",     plain,  value,    OP(swap_carries(x, y, z))},
  {"fold_rows",    "mild[m,n]",                     plain,  bits,     OP(fill_rows(x))},
  {"while_loop",   "mild[m,n]",                     plain,  value,    OP(grow_until_large(x))},
  {"while_rows",   "mild[n] mild[m,n]",             plain,  value,    OP(sum_rows_while_small(x, y))},
  {"while_bounded", "mild[m,n]",                    plain,  value,    OP(double_while_small(x))},
  {"cond",         "wild[m,n] wild[m,n] flag[]",    widths, bits,     OP(both_branches(x, y, z))},
  {"cond_nested",  "mild[n] mild[m,n]",             plain,  value,    OP(add_or_restart(x, y))},
  {"jit",          "mild[m,n]",                     {f32},  value,    OP(centred_under_jit(x))},

  // ---- What only derivatives notice ----
  {"stop_gradient",   "wild[n]",           widths, bits,  OP(stop_gradient(x))},
  {"custom_gradient", "mild[n] mild[n]",   plain,  value, OP(product_by_own_rule(x, y))},
  {"scan_checkpoint", "mild[m] mild[m,n]", plain,  value,
   OP(running_total(x, y, {.axis = 1, .reverse = true, .checkpoint = true}))},
};
// clang-format on

}  // namespace

}  // namespace weft::testing::core_cases
