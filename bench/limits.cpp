// Measures what no contestant can beat: the peak rate of multiply-adds, and the bandwidth at working sets of
// some sizes. It uses every core that it may, and gives the best of many samples.

#include <omp.h>
#include <sched.h>
#include <sys/mman.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <nlohmann/json.hpp>
#include <span>
#include <system_error>
#include <vector>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace {

#if defined(__AVX512F__)
constexpr int register_bytes = 64;
#elif defined(__AVX__)
constexpr int register_bytes = 32;
#else
constexpr int register_bytes = 16;
#endif
using Floats [[gnu::vector_size(register_bytes)]] = float;
using Vectors = std::span<Floats>;

// Makes the compiler compute `value`, and forget what memory holds.
void keep(const auto& value) { asm volatile("" : : "m"(value) : "memory"); }

// The scheduler may leave a new thread on its parent's core for longer than a measurement takes.
void pin_threads() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
#pragma omp parallel
  {
    cpu_set_t own{};
    CPU_SET(cores[omp_get_thread_num() % cores.size()], &own);
    sched_setaffinity(0, sizeof own, &own);
  }
}

// The least time in which all threads have run `work`, in seconds.
double best_time(const auto& work) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> best = std::chrono::hours(1);
  const auto end = Clock::now() + std::chrono::milliseconds(50);
  for (int samples = 0; samples < 4 || Clock::now() < end; ++samples) {
    const auto start = Clock::now();
#pragma omp parallel
    work();
    best = std::min<std::chrono::duration<double>>(best, Clock::now() - start);
  }
  return best.count();
}

double peak_gflops() {
  // Enough for two pipes with a latency of six cycles, and few enough for 16 registers.
  constexpr int chains = 12, steps = 200'000;
  const double seconds = best_time([] {
    std::array<Floats, chains> sums{};
    for (int i = 0; i < chains; ++i) sums[i] += static_cast<float>(i);
    for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 12
      for (Floats& sum : sums) sum = sum * 0.999F + 0.5F;
    }
    for (const Floats sum : sums) keep(sum);
  });
  return 2e-9 * chains * steps * register_bytes / sizeof(float) * omp_get_max_threads() / seconds;
}

constexpr std::size_t read_together = 8;  // Registers.

// Several streams may keep more misses in flight than one does.
template <std::size_t Streams>
void read_all(Vectors from) {
  constexpr std::size_t run = read_together / Streams;
  std::array<Floats, read_together> sums{};
  const std::size_t length = from.size() / Streams;
  for (std::size_t i = 0; i < length; i += run) {
#pragma GCC unroll 8
    for (std::size_t j = 0; j < sums.size(); ++j) sums[j] += from[j / run * length + i + j % run];
  }
  for (const Floats sum : sums) keep(sum);
}

// A store that goes round the cache spares the reading of its line.
void store_uncached(Floats& to, Floats value) {
#if defined(__AVX512F__)
  _mm512_stream_ps(reinterpret_cast<float*>(&to), value);
#elif defined(__AVX__)
  _mm256_stream_ps(reinterpret_cast<float*>(&to), value);
#else
  to = value;
#endif
}

// Copies the first half to the second. The addition keeps the compiler from calling memcpy.
template <bool Uncached>
void copy_half(Vectors both) {
  const std::size_t half = both.size() / 2;
  for (std::size_t i = 0; i < half; ++i) {
    if constexpr (Uncached)
      store_uncached(both[half + i], both[i] + 1);
    else
      both[half + i] = both[i] + 1;
  }
  keep(both.front());
}

// Memory in huge pages, of which each thread has a share.
class WorkingSet {
 public:
  explicit WorkingSet(std::size_t bytes)
      : share_(std::max<std::size_t>(bytes / omp_get_max_threads() / granule, 1) * granule),
        bytes_(share_ * omp_get_max_threads()),
        start_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (start_ == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "the working set");
    madvise(start_, bytes_, MADV_HUGEPAGE);
#pragma omp parallel
    std::ranges::fill(own_share(), Floats{} + 1);
  }
  ~WorkingSet() { munmap(start_, bytes_); }
  WorkingSet(const WorkingSet&) = delete;
  WorkingSet& operator=(const WorkingSet&) = delete;

  // The gigabytes a second at which `pass` goes over it all.
  [[nodiscard]] double rate(void (*pass)(Vectors)) const {
    constexpr std::size_t least_sampled_bytes = 64 << 20;  // Hides the waking of threads.
    const std::size_t passes = std::max<std::size_t>(least_sampled_bytes / bytes_, 1);
    return 1e-9 * static_cast<double>(passes * bytes_) / best_time([&] {
             for (std::size_t i = 0; i < passes; ++i) pass(own_share());
           });
  }

 private:
  static constexpr std::size_t granule = read_together * register_bytes;

  [[nodiscard]] Vectors own_share() const {
    return {static_cast<Floats*>(start_) + omp_get_thread_num() * share_ / register_bytes,
            share_ / register_bytes};
  }

  std::size_t share_;
  std::size_t bytes_;
  void* start_;
};

nlohmann::json bandwidth(std::size_t bytes) {
  const WorkingSet set(bytes);
  return {{"bytes", bytes},
          {"read", std::max({set.rate(read_all<1>), set.rate(read_all<2>), set.rate(read_all<4>)})},
          {"copy", std::max(set.rate(copy_half<false>), set.rate(copy_half<true>))}};
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::size_t> sizes{512 << 10, 8 << 20, 512 << 20};
  CLI::App app{
      "Prints this machine's peak GFLOP/s in f32, and its GB/s. A copy counts both its reads and its "
      "writes."};
  app.add_option("bytes", sizes, "The working sets")
      ->check(CLI::Range(std::size_t{1}, std::size_t{1} << 40))
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);
  try {
    pin_threads();
    nlohmann::json figures{{"gflops", peak_gflops()}};
    for (const std::size_t bytes : sizes) figures["bandwidth"].push_back(bandwidth(bytes));
    std::cout << figures << '\n';
  } catch (const std::exception& error) {
    std::cerr << "weft_limits: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
