#include <weft/cache.h>
#include <weft/distributions.h>
#include <weft/dtype.h>
#include <weft/factors.h>
#include <weft/fft.h>
#include <weft/files.h>
#include <weft/grid.h>
#include <weft/inspect.h>
#include <weft/jacobian.h>
#include <weft/jit.h>
#include <weft/nn.h>
#include <weft/prefix.h>
#include <weft/scatter.h>
#include <weft/search.h>
#include <weft/signals.h>
#include <weft/statistics.h>
#include <weft/type_info.h>

#include <initializer_list>
#include <utility>

#include "python/src/bindings.h"

namespace weft::python {
namespace {

template <class Enum>
nanobind::enum_<Enum> bind_enum(nanobind::module_& core, const char* name,
                                std::initializer_list<std::pair<const char*, Enum>> values) {
  nanobind::enum_<Enum> bound(core, name);
  for (const auto& [label, value] : values) bound.value(label, value);
  return bound;
}

}  // namespace

void bind_enums(nanobind::module_& core) {
  bind_enum<Cache>(core, "Cache",
                   {{"traces", Cache::traces},
                    {"plans", Cache::plans},
                    {"code_bytes", Cache::code_bytes},
                    {"packed_bytes", Cache::packed_bytes},
                    {"pool_bytes", Cache::pool_bytes},
                    {"disk_bytes", Cache::disk_bytes},
                    {"device_pool_bytes", Cache::device_pool_bytes}});
  bind_enum<rng::Factorisation>(
      core, "Factorisation",
      {{"cholesky", rng::Factorisation::cholesky}, {"eigh", rng::Factorisation::eigh}});
  bind_enum<DType>(core, "DType",
                   {{"bool_", DType::bool_},
                    {"u8", DType::u8},
                    {"i8", DType::i8},
                    {"i16", DType::i16},
                    {"u16", DType::u16},
                    {"i32", DType::i32},
                    {"u32", DType::u32},
                    {"i64", DType::i64},
                    {"u64", DType::u64},
                    {"f16", DType::f16},
                    {"bf16", DType::bf16},
                    {"f32", DType::f32},
                    {"f64", DType::f64},
                    {"c64", DType::c64},
                    {"c128", DType::c128}})
      .export_values();
  bind_enum<QrMode>(core, "QrMode", {{"reduced", QrMode::reduced}, {"complete", QrMode::complete}});
  bind_enum<FftNorm>(
      core, "FftNorm",
      {{"backward", FftNorm::backward}, {"ortho", FftNorm::ortho}, {"forward", FftNorm::forward}});
  bind_enum<Compression>(core, "Compression",
                         {{"none", Compression::none}, {"deflate", Compression::deflate}});
  bind_enum<Loading>(core, "Loading", {{"copy", Loading::copy}, {"map", Loading::map}});
  bind_enum<Indexing>(core, "Indexing", {{"xy", Indexing::xy}, {"ij", Indexing::ij}});
  bind_enum<PadMode>(core, "PadMode",
                     {{"edge", PadMode::edge},
                      {"reflect", PadMode::reflect},
                      {"symmetric", PadMode::symmetric},
                      {"wrap", PadMode::wrap}});
  bind_enum<ConvolveMode>(
      core, "ConvolveMode",
      {{"full", ConvolveMode::full}, {"same", ConvolveMode::same}, {"valid", ConvolveMode::valid}});
  bind_enum<Stage>(core, "Stage",
                   {{"traced", Stage::traced},
                    {"optimized", Stage::optimized},
                    {"plan", Stage::plan},
                    {"kernels", Stage::kernels},
                    {"code", Stage::code},
                    {"assembly", Stage::assembly},
                    {"dot", Stage::dot}});
  bind_enum<JacobianMode>(core, "JacobianMode",
                          {{"reverse", JacobianMode::reverse}, {"forward", JacobianMode::forward}});
  bind_enum<Captures>(core, "Captures", {{"live", Captures::live}, {"frozen", Captures::frozen}});
  bind_enum<Interpolation>(core, "Interpolation",
                           {{"nearest", Interpolation::nearest},
                            {"bilinear", Interpolation::bilinear},
                            {"bicubic", Interpolation::bicubic}});
  bind_enum<GridPadding>(core, "GridPadding",
                         {{"zeros", GridPadding::zeros},
                          {"border", GridPadding::border},
                          {"reflection", GridPadding::reflection}});
  bind_enum<CombineMode>(core, "CombineMode",
                         {{"automatic", CombineMode::automatic},
                          {"pointwise", CombineMode::pointwise},
                          {"generic", CombineMode::generic}});
  bind_enum<Reduce>(core, "Reduce",
                    {{"sum", Reduce::sum},
                     {"prod", Reduce::prod},
                     {"mean", Reduce::mean},
                     {"amax", Reduce::amax},
                     {"amin", Reduce::amin}});
  bind_enum<SearchSide>(core, "SearchSide", {{"left", SearchSide::left}, {"right", SearchSide::right}});
  bind_enum<WindowShape>(core, "WindowShape",
                         {{"boxcar", WindowShape::boxcar},
                          {"bartlett", WindowShape::bartlett},
                          {"hann", WindowShape::hann},
                          {"hamming", WindowShape::hamming},
                          {"blackman", WindowShape::blackman},
                          {"blackmanharris", WindowShape::blackmanharris},
                          {"nuttall", WindowShape::nuttall},
                          {"flattop", WindowShape::flattop}});
  bind_enum<StftBoundary>(core, "StftBoundary",
                          {{"none", StftBoundary::none},
                           {"zeros", StftBoundary::zeros},
                           {"even", StftBoundary::even},
                           {"odd", StftBoundary::odd},
                           {"constant", StftBoundary::constant}});
  bind_enum<StftScaling>(
      core, "StftScaling",
      {{"spectrum", StftScaling::spectrum}, {"psd", StftScaling::psd}, {"none", StftScaling::none}});
  bind_enum<QuantileMethod>(core, "QuantileMethod",
                            {{"linear", QuantileMethod::linear},
                             {"midpoint", QuantileMethod::midpoint},
                             {"averaged_inverted_cdf", QuantileMethod::averaged_inverted_cdf},
                             {"interpolated_inverted_cdf", QuantileMethod::interpolated_inverted_cdf},
                             {"hazen", QuantileMethod::hazen},
                             {"weibull", QuantileMethod::weibull},
                             {"median_unbiased", QuantileMethod::median_unbiased},
                             {"normal_unbiased", QuantileMethod::normal_unbiased},
                             {"lower", QuantileMethod::lower},
                             {"higher", QuantileMethod::higher},
                             {"nearest", QuantileMethod::nearest},
                             {"inverted_cdf", QuantileMethod::inverted_cdf},
                             {"closest_observation", QuantileMethod::closest_observation}});
  bind_enum<TypeKind>(core, "TypeKind",
                      {{"boolean", TypeKind::boolean},
                       {"signed_integer", TypeKind::signed_integer},
                       {"unsigned_integer", TypeKind::unsigned_integer},
                       {"integral", TypeKind::integral},
                       {"real_floating", TypeKind::real_floating},
                       {"complex_floating", TypeKind::complex_floating},
                       {"numeric", TypeKind::numeric}});
}

}  // namespace weft::python
