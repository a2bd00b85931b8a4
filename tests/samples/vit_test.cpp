// The model is tiny and its weights are random. The expected values come from transformers, by way of
// tools/make_vit_data.py.

#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <iterator>
#include <string>
#include <utility>

#include "tests/samples/model_copy.h"
#include "tests/support/check.h"

using namespace weft;
using namespace weft::testing;

namespace {

namespace fs = std::filesystem;

const fs::path vit_data = fs::path(WEFT_TEST_DATA) / "vit";
const Words lossless{"rgb.png",     "rgb_alpha.png", "grey.png", "grey_alpha.png",
                     "palette.png", "bilevel.png",   "dot.png",  "strip.png"};

// A copy of the model, and what the sample makes of it.
class TinyVit : public ModelCopy {
 public:
  TinyVit() : ModelCopy(vit_data / "model") {}

  // Repeats the model's two layers.
  void deepen(int layers) const {
    edit("config.json", R"("num_hidden_layers": 2)", fmt::format(R"("num_hidden_layers": {})", layers));
    change_weights([&](Named& weights) {
      const std::string prefix = "vit.encoder.layer.";
      for (const auto& [name, weight] : Named(weights)) {
        if (!name.starts_with(prefix)) continue;
        for (int layer = name[prefix.size()] - '0'; layer < layers; layer += 2) {
          weights[prefix + std::to_string(layer) + name.substr(prefix.size() + 1)] = weight;
        }
      }
    });
  }

  // A relative path names a stored image.
  [[nodiscard]] Outcome run(const Words& images = {"rgb.png"}, const Words& options = {}) const {
    Words command{VIT, *this / ""};
    for (const std::string& image : images) command.push_back(vit_data / "images" / image);
    command.insert(command.end(), options.begin(), options.end());
    return run_program(command);
  }

  struct Results {
    std::string output;
    Named saved;
  };
  [[nodiscard]] Results classify(const Words& images, Words options = {}) const {
    options.insert(options.end(), {"--save", *this / "saved.safetensors"});
    const Outcome outcome = run(images, options);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.output);
    return {outcome.output, load_all(*this / "saved.safetensors")};
  }
};

std::vector<double> from_transformers(const std::string& key) {
  static const Named expected = load_all(vit_data / "expected.safetensors");
  return expected.at(key).to_vector<double>();
}

// The elements of all the batches that were saved as `name`, one after another.
std::vector<double> all_batches(const Named& saved, const std::string& name) {
  std::vector<double> elements;
  for (int batch = 0; saved.contains(fmt::format("{}.{}", name, batch)); ++batch) {
    std::ranges::copy(saved.at(fmt::format("{}.{}", name, batch)).to_vector<double>(),
                      std::back_inserter(elements));
  }
  return elements;
}

void expect_logits(const Named& saved, const Words& images, const Words& resolutions) {
  const std::vector<double> logits = all_batches(saved, "logits");
  std::size_t next = 0;
  for (const std::string& resolution : resolutions) {
    for (const std::string& image : images) {
      double error = 0, norm = 0;
      for (const double want : from_transformers(fmt::format("{} at {}", image, resolution))) {
        error = std::hypot(error, logits.at(next++) - want);
        norm = std::hypot(norm, want);
      }
      CHECK_MESSAGE(error <= 1e-5 * norm, image, " at ", resolution);
    }
  }
  CHECK(next == logits.size());
}

// `levels` is the difference allowed in a channel, out of 255.
void expect_pixels(const Words& images, int levels) {
  constexpr std::array mean{0.4, 0.5, 0.6}, deviation{0.2, 0.25, 0.3};
  const std::vector<double> pixels = all_batches(TinyVit().classify(images).saved, "pixels");
  std::size_t next = 0;
  for (const std::string& image : images) {
    const std::vector<double> want = from_transformers(image + " pixels");
    double worst = 0;
    for (std::size_t i = 0; i < want.size(); ++i) {
      const std::size_t channel = i * mean.size() / want.size();
      const double level = 255 * (pixels.at(next++) * deviation[channel] + mean[channel]);
      worst = std::max(worst, std::abs(level - want[i]));
    }
    CHECK_MESSAGE(worst <= levels + 1e-3, image);
  }
  CHECK(next == pixels.size());
}

}  // namespace

TEST_SUITE_BEGIN("vit");

TEST_CASE("batches of 1, 2, 3 and 8 share one compile, and agree with transformers") {
  Words images(lossless.rbegin(), lossless.rbegin() + 6);
  images.insert(images.end(), lossless.begin(), lossless.end());
  const auto [output, saved] = TinyVit().classify(images, {"--batch", "1,2,3,8"});
  expect_logits(saved, images, {"16x16"});
  CHECK(saved.at("logits.3").shape() == Shape{8, 5});
  CHECK(reported(output, "compiles") == std::vector<long>{1, 0, 0, 0});
}

TEST_CASE("so do they on OpenCL") {
  const Words images{"rgb.png", "grey_alpha.png", "palette.png"};
  const auto [output, saved] = TinyVit().classify(images, {"--batch", "1,2", "--device", "opencl"});
  expect_logits(saved, images, {"16x16"});
  CHECK(reported(output, "compiles") == std::vector<long>{1, 0});
  expect_outcome(TinyVit().run(images, {"--device", "opencl", "--dump", "code"}), 0, "#pragma OPENCL");
}

TEST_CASE("resolutions share one compile, and agree with transformers") {
  const Words images{"rgb.png", "grey_alpha.png", "palette.png"};
  Words resolutions;
  SUBCASE("from that of training") { resolutions = {"16x16", "20x28", "32x32"}; }
  SUBCASE("from one patch, and with pixels left over") { resolutions = {"4x4", "23x9", "16x16"}; }
  const std::string list = fmt::format("{},{},{}", resolutions[0], resolutions[1], resolutions[2]);
  const auto [output, saved] = TinyVit().classify(images, {"--batch", "1,2", "--resolution", list});
  expect_logits(saved, images, resolutions);
  CHECK(reported(output, "compiles") == std::vector<long>{1, 0, 0, 0, 0, 0});
}

TEST_CASE("the likeliest labels are printed in order") {
  const Outcome two = TinyVit().run({"rgb.png", "grey.png"}, {"--top", "2"});
  expect_outcome(two, 0, "rgb.png\n   67.77%  beech\n   12.17%  fir\n/");
  CHECK(two.output.ends_with("grey.png\n   61.87%  beech\n   14.31%  fir\n"));
  const Outcome all = TinyVit().run({"rgb.png"}, {"--top", "9"});
  CHECK(all.output.ends_with("fir\n    6.86%  cedar, true cedar\n    6.80%  ash\n    6.41%  elm\n"));
}

TEST_CASE("a deeper model needs no more kernels and no more memory") {
  // The first batch also pays for what is kept, such as packed weights. The second shows the temporaries.
  const auto run_with = [](int layers) {
    const TinyVit vit;
    vit.deepen(layers);
    return vit.classify({"rgb.png", "grey.png"}, {"--batch", "1"}).output;
  };
  const std::string shallow = run_with(4), deep = run_with(12);
  CHECK(reported(shallow, "kernels built").at(0) > 0);
  CHECK(reported(deep, "kernels built") == reported(shallow, "kernels built"));
  CHECK(reported(shallow, "peak bytes").at(1) > 0);
  CHECK(reported(deep, "peak bytes").at(1) == reported(shallow, "peak bytes").at(1));
}

TEST_CASE("a dump shows the symbols by name") {
  const Outcome traced = TinyVit().run({"rgb.png"}, {"--dump", "traced"});
  for (const char* type : {"[batch,3,16,16]", "[batch,17,12]", "[batch,3,17,4]", "[batch,5]"}) {
    expect_outcome(traced, 0, type);
  }
  CHECK(traced.output.find("[1,17,20]") == std::string::npos);
  expect_outcome(TinyVit().run({"rgb.png"}, {"--dump", "plan"}), 0, "batch");
  expect_outcome(TinyVit().run({"rgb.png"}, {"--dump", "optimized", "--resolution", "16"}), 0,
                 "[batch,3,height,width]");
}

TEST_CASE("PNGs give the very pixels that transformers sees, turned as their Exif data says") {
  Words images = lossless;
  for (int code = 2; code <= 8; ++code) images.push_back(fmt::format("turned_{}.png", code));
  expect_pixels(images, 0);
}

TEST_CASE("JPEGs give those pixels up to the decoder's rounding") {
  expect_pixels({"rgb.jpg", "progressive.jpg", "grey.jpg", "cmyk.jpg", "turned_6.jpg"}, 2);
}

TEST_CASE("weights of another float type count as their values in f32") {
  const auto logits_from = [](DType stored) {
    const TinyVit vit;
    vit.change_weights([&](Named& weights) {
      weights = tree_map([&](const Tensor& weight) { return weight.to(bf16).to(stored); }, weights);
    });
    return all_batches(vit.classify({"rgb.png"}).saved, "logits");
  };
  CHECK(logits_from(bf16) == logits_from(f32));
}

TEST_CASE("queries, keys and values may go without a bias") {
  const TinyVit with_zeros, without;
  const auto is_qkv_bias = [](const auto& entry) {
    return entry.first.find("attention.attention") != std::string::npos && entry.first.ends_with("bias");
  };
  with_zeros.change_weights([&](Named& weights) {
    for (auto& entry : weights) {
      if (is_qkv_bias(entry)) entry.second = zeros_like(entry.second);
    }
  });
  without.change_weights([&](Named& weights) { std::erase_if(weights, is_qkv_bias); });
  without.edit("config.json", R"("qkv_bias": true)", R"("qkv_bias": false)");
  expect(without.classify({"rgb.png"}).saved.at("logits.0"),
         all_batches(with_zeros.classify({"rgb.png"}).saved, "logits"), 1e-5);
}

TEST_CASE("a bad image is named, with the cause") {
  const TinyVit vit;
  const auto expect_refusal = [&](const std::string& bytes, const std::string& cause) {
    vit.write("photo", bytes);
    expect_outcome(vit.run({"rgb.png", vit / "photo"}), 1, "photo: " + cause);
  };
  const std::string png = contents(vit_data / "images/rgb.png"), jpeg = contents(vit_data / "images/rgb.jpg");
  expect_refusal("", "this is neither a JPEG nor a PNG");
  expect_refusal("GIF89a", "this is neither a JPEG nor a PNG");
  for (const std::size_t length : {8UL, 20UL, png.size() / 2, png.size() - 1}) {
    expect_refusal(png.substr(0, length), "this PNG is cut short");
  }
  for (const std::size_t length : {2UL, 5UL, jpeg.size() / 2, jpeg.size() - 20}) {
    expect_refusal(jpeg.substr(0, length), "this JPEG is cut short");
  }
  expect_refusal(std::string(png).replace(500, 4, "spot"), "this PNG is damaged: the chunk at byte 33");
  expect_refusal(jpeg.substr(0, 2) + jpeg.substr(jpeg.find("\xFF\xDA")), "the pixels cannot be decoded");
  const std::size_t first_component = jpeg.find("\xFF\xDA") + 5;
  expect_refusal(std::string(jpeg).replace(first_component, 1, "?"),
                 "the pixels cannot be decoded: damaged data");
  expect_outcome(vit.run({vit / "absent.png"}), 1, "absent.png: No such file");
  expect_outcome(vit.run({vit_data}), 1, "vit: Is a directory");
}

TEST_CASE("a model's missing or damaged file is named, with the cause") {
  const auto expect_refusals = [](const std::string& name, const std::string& if_cut) {
    const TinyVit vit;
    fs::resize_file(vit / name, fs::file_size(vit / name) / 2);
    const Outcome cut = vit.run();
    fs::remove(vit / name);
    for (const auto& [outcome, cause] : {std::pair(cut, if_cut), {vit.run(), "No such file"}}) {
      expect_outcome(outcome, 1, vit / name);
      expect_outcome(outcome, 1, cause);
    }
  };
  expect_refusals("config.json", "this is not JSON");
  expect_refusals("preprocessor_config.json", "this is not JSON");
  expect_refusals("model.safetensors", "it is truncated");
}

TEST_CASE("a bad setting is named, with its file") {
  const auto expect_refusal = [](const std::string& name, const std::string& from, const std::string& to,
                                 const std::string& message) {
    const TinyVit vit;
    vit.edit(name, from, to);
    expect_outcome(vit.run(), 1, message);
  };
  const std::string model = "config.json", pixels = "preprocessor_config.json";
  expect_refusal(model, "patch_size", "patch", R"(config.json: the key "patch_size" is missing)");
  expect_refusal(model, R"(patch_size": 4)", R"(patch_size": 0)",
                 R"("patch_size" must be an integer from 1)");
  expect_refusal(model, R"(patch_size": 4)", R"(patch_size": 17)", "at least the patch size, 17, but is 16");
  expect_refusal(model, R"(heads": 3)", R"(heads": 5)", "a divisor of the hidden size, 12, but is 5");
  expect_refusal(model, R"(heads": 3)", R"(heads": "3")", R"(but is "3")");
  expect_refusal(model, "gelu", "relu", R"("hidden_act" must be "gelu", but is "relu")");
  expect_refusal(model, R"("3":)", R"("7":)", R"("id2label" has no name for "3")");
  expect_refusal(model, R"(layers": 2)", R"(layers": 1)", "model.safetensors: it has more layers");
  expect_refusal(pixels, "0.25", "0", R"(preprocessor_config.json: "image_std" must be above 0)");
  expect_refusal(pixels, "0.5,", "", R"("image_mean" must be a list of 3 numbers)");
  expect_refusal(pixels, R"(resample": 2)", R"(resample": 3)", R"("resample" must be 2, but is 3)");
}

TEST_CASE("a bad weight is named, with its file") {
  const TinyVit vit;
  const std::string key = "vit.encoder.layer.1.output.dense.bias";
  const auto expect_refusal = [&](const Tensor& bias, const std::string& cause) {
    vit.change_weights([&](Named& weights) { weights[key] = bias; });
    expect_outcome(vit.run(), 1, "model.safetensors: " + cause);
  };
  expect_refusal(zeros({1, 12}), '"' + key + "\" has the shape [1,12], but the configuration calls for [12]");
  expect_refusal(zeros({12}, i32), '"' + key + "\" holds i32, not floats");
  expect_refusal(full({12}, not_a_number), "these weights give logits that are not finite");
  vit.change_weights([&](Named& weights) { weights.erase(key); });
  expect_outcome(vit.run(), 1, "model.safetensors: the tensor \"" + key + "\" is missing");
}

TEST_CASE("a bad option is named") {
  const TinyVit vit;
  for (const std::string option : {"--top=0", "--batch=2,0", "--dump=pixels", "--resolution=3x16",
                                   "--resolution=16x", "--resolution=-16", "--resolution=99999999999"}) {
    const Outcome outcome = vit.run({"rgb.png"}, {option});
    CHECK(outcome.status > 0);
    CHECK_MESSAGE(outcome.output.find(option.substr(0, option.find('='))) != std::string::npos, option);
  }
}

TEST_SUITE_END();
