// The expected values come from statsmodels, by way of tools/make_co2_data.py.

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/check.h"
#include "tests/support/process.h"

using namespace weft;
using namespace weft::testing;

namespace {

const std::filesystem::path co2_data = std::filesystem::path(WEFT_TEST_DATA) / "co2_smoother";

// Runs the sample with its outputs in a folder of their own.
class Smoother {
 public:
  std::filesystem::path operator/(const std::string& name) const { return folder_ / name; }

  [[nodiscard]] Outcome run(std::vector<std::string> words) const {
    words.insert(words.begin(), {CO2_SMOOTHER, "--plot", folder_ / "plot.svg", "--save", folder_ / "saved"});
    return run_program(words);
  }

  [[nodiscard]] Outcome run_on(const Tensor& series, std::vector<std::string> words = {"--period=4"},
                               const std::string& name = "series.npy") const {
    save(folder_ / name, series);
    words.push_back(folder_ / name);
    return run(std::move(words));
  }

  [[nodiscard]] std::map<std::string, Tensor> saved() const { return load_all(folder_ / "saved"); }

  [[nodiscard]] std::string plot() const {
    return (std::ostringstream() << std::ifstream(folder_ / "plot.svg").rdbuf()).str();
  }

  // The first steps are compared with the values in 60 digits, since statsmodels' variances cancel there.
  void expect_as_stored(const std::string& name) const {
    const auto got = saved(), stored = load_all(co2_data / name);
    expect(got.at("log_likelihood"), stored.at("log_likelihood").to_vector<double>(), 1e-9);
    for (const std::string key : {"level", "level_variance", "season", "season_variance"}) {
      INFO(key);
      std::vector<double> want = stored.at(key).to_vector<double>();
      std::ranges::copy(stored.at("exact " + key).to_vector<double>(), want.begin());
      expect(got.at(key), want, 1e-7);
    }
  }

 private:
  ScratchFolder folder_;
};

// The "x,y" pairs of the plot's first path of a class.
std::vector<std::pair<double, double>> points_of(const std::string& svg, const std::string& kind) {
  const std::string opening = "class=\"" + kind + "\" d=\"";
  REQUIRE(svg.find(opening) != std::string::npos);
  const std::size_t first = svg.find(opening) + opening.size();
  std::string moves = svg.substr(first, svg.find('"', first) - first);
  std::ranges::replace(moves, 'M', ' ');
  std::istringstream words(moves);
  std::vector<std::pair<double, double>> points;
  for (std::string word; words >> word && word != "z";) {
    points.emplace_back(std::stod(word), std::stod(word.substr(word.find(',') + 1)));
  }
  return points;
}

// The coordinate `axis`, which is "x" or "y", of the first text that reads `label`.
double position_of(const std::string& svg, const std::string& label, const std::string& axis) {
  const std::size_t text = svg.find('>' + label + "</text>");
  REQUIRE_MESSAGE(text != std::string::npos, label);
  return std::stod(svg.substr(svg.rfind(' ' + axis + "=\"", text) + 4));
}

Tensor short_series() { return tensor({3, 1, 4, 1, 5, 9, 2, 6, 5}); }

}  // namespace

TEST_SUITE_BEGIN("co2_smoother");

TEST_CASE("Mauna Loa's CO2 is smoothed as statsmodels does it, gaps and all, and plotted") {
  const Smoother smoother;
  const Outcome outcome = smoother.run({});
  expect_outcome(outcome, 0, "steps: 2284, of which 59 are missing\nlog-likelihood: -994.0727\n");
  expect_outcome(outcome, 0, "compiles: 1\n");
  smoother.expect_as_stored("co2.safetensors");

  const std::string svg = smoother.plot();
  CHECK(points_of(svg, "dots").size() == 2284 - 59);
  CHECK(points_of(svg, "band").size() == 2 * 2284);
  for (const std::string label : {"year", "CO₂ (ppm)", "season"}) CHECK(position_of(svg, label, "y") > 0);

  // The last reading, as read off the axes. A label's baseline is 4 pixels below its tick.
  const auto [x, y] = points_of(svg, "dots").back();
  const double x1960 = position_of(svg, "1960", "x"), x2000 = position_of(svg, "2000", "x");
  const double y320 = position_of(svg, "320", "y") - 4, y370 = position_of(svg, "370", "y") - 4;
  CHECK(std::abs(1960 + 40 * (x - x1960) / (x2000 - x1960) - 2001.99) < 0.01);
  CHECK(std::abs(320 + 50 * (y - y320) / (y370 - y320) - 371.5) < 0.05);
}

TEST_CASE("a user's series and model, with gaps at both ends") {
  const Smoother smoother;
  expect_outcome(smoother.run({co2_data / "daily.npy", "--period=7", "--harmonics=3", "--noise=4",
                               "--level-drift=0.5", "--slope-drift=0.01", "--season-drift=0", "--prior=1e4"}),
                 0, "steps: 90, of which 20 are missing\n");
  smoother.expect_as_stored("daily.safetensors");
}

TEST_CASE("a line and a zigzag are told apart at the shortest period and length") {
  const Smoother smoother;
  expect_outcome(smoother.run_on(tensor({12, 9, 14, 11, 16}), {"--period=2"}), 0, "steps: 5,");
  // The prior pulls towards 0, by about the noise over its own variance.
  expect(smoother.saved().at("level"), {10, 11, 12, 13, 14}, 1e-6);
  expect(smoother.saved().at("season"), {2, -2, 2, -2, 2}, 1e-6);
}

TEST_CASE("a long, flat series gives a small plot that keeps its one spike") {
  std::vector<double> series(30'000);
  series[12'345] = 1;
  const Smoother smoother;
  expect_outcome(smoother.run_on(tensor(series)), 0, "steps: 30000,");
  const std::string svg = smoother.plot();
  CHECK(svg.size() < 500'000);
  CHECK(svg.find("nan") == std::string::npos);
  const auto dots = points_of(svg, "dots");
  CHECK(std::ranges::count_if(dots, [&](const auto& dot) { return dot.second < dots[0].second; }) == 1);
}

TEST_CASE("a user's words stay text in the plot") {
  const Smoother smoother;
  const Outcome outcome = smoother.run_on(short_series(),
                                          {"--period=4", "--x-label=</text>{}é€𝛼",
                                           "--y-label=\x01|\xff|\xc0\xaf|\xef\xbf\xbf|\xed\xa0\x80|\xe2\x82"},
                                          "<b>&amp;.npy");
  expect_outcome(outcome, 0, "steps: 9,");
  const std::string svg = smoother.plot();
  for (const char* text :
       {">&lt;b&gt;&amp;amp;.npy</text>", ">&lt;/text&gt;{}é€𝛼</text>", ">�|�|��|���|���|��</text>"}) {
    CHECK_MESSAGE(svg.find(text) != std::string::npos, text);
  }
}

TEST_CASE("a series that cannot be smoothed is refused with the reason, and nothing is written") {
  const Smoother smoother;
  expect_outcome(smoother.run_on(tensor({{1, 2}, {3, 4}})), 1,
                 "series.npy: a series has 1 axis, but this has 2");
  expect_outcome(smoother.run_on(tensor(std::vector<float>{})), 1, "at least 7 readings, but this has 0");
  expect_outcome(smoother.run_on(tensor({1.f, 2.f, 3.f, not_a_number, 5.f, 6.f, 7.f})), 1, "but this has 6");
  expect_outcome(smoother.run_on(tensor({1.f, 2.f, inf})), 1, "reading 2 is infinite");
  expect_outcome(smoother.run_on(short_series(), {"--period=4", "--prior=1e308"}), 1, "lost its precision");
  expect_outcome(smoother.run_on(short_series(), {"--period=4", "--step=1e308"}), 1, "too long to plot");
  std::ofstream(smoother / "text.npy") << "1, 2, 3, 4, 5, 6, 7\n";
  for (const char* name : {"absent.npy", "text.npy"}) {
    expect_outcome(smoother.run({smoother / name, "--period=4"}), 1, name);
  }
  CHECK(!exists(smoother / "plot.svg"));
  CHECK(!exists(smoother / "saved"));
}

TEST_CASE("a bad option of the smoother is named") {
  const Smoother smoother;
  for (const std::string option : {"--period=1.9", "--period=inf", "--harmonics=0", "--harmonics=27",
                                   "--noise=0", "--noise=nan", "--level-drift=-1", "--slope-drift=-1",
                                   "--season-drift=inf", "--prior=0", "--start=nan", "--step=0"}) {
    expect_outcome(smoother.run({option}), 105, option.substr(0, option.find('=')) + ": ");
  }
  expect_outcome(smoother.run_on(short_series(), {}), 107, "series requires --period");
}

TEST_CASE("a plot that cannot be written, or would replace the series, is refused") {
  const Smoother smoother;
  expect_outcome(smoother.run_on(short_series(), {"--period=4"}, "plot.svg"), 1, "would replace the series");
  expect(load(smoother / "plot.svg"), short_series().to_vector<double>());

  std::filesystem::remove(smoother / "plot.svg");
  std::filesystem::create_directory(smoother / "plot.svg");
  expect_outcome(smoother.run_on(short_series()), 1, "plot.svg: Is a directory");
}

TEST_SUITE_END();
