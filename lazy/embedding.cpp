#include <weft/embedding.h>

#include <utility>

#include "ir/diagnostics.h"
#include "jit/runtime/cancel.h"
#include "jit/runtime/pool.h"

namespace weft {

// Generated code cannot ask a token, so a callback copies the request into a flag.
class Cancellable::Scope {
 public:
  explicit Scope(const std::stop_token& token)
      : own_(token, Cancel{this}),
        inherited_(innermost != nullptr ? innermost->for_inner_.get_token() : std::stop_token(),
                   Cancel{this}),
        outer_(std::exchange(innermost, this)) {
    jit::cancel_flag = &flag_;
  }
  ~Scope() {
    innermost = outer_;
    jit::cancel_flag = outer_ != nullptr ? &outer_->flag_ : &jit::never_cancelled;
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  struct Cancel {
    Scope* scope;
    void operator()() const {
      scope->flag_ = true;
      scope->for_inner_.request_stop();
    }
  };

  static inline constinit thread_local const Scope* innermost = nullptr;

  jit::CancelFlag flag_{false};
  std::stop_source for_inner_;
  std::stop_callback<Cancel> own_;
  std::stop_callback<Cancel> inherited_;
  const Scope* outer_;
};

Cancellable::Cancellable(const std::stop_token& token) : scope_(std::make_unique<Scope>(token)) {}

Cancellable::~Cancellable() = default;

std::int64_t memory_limit() { return jit::memory_limit(); }

void set_memory_limit(std::int64_t bytes, SourceLine line) {
  const ir::CallSite site("set_memory_limit", line);
  if (bytes < 0) ir::fail<ValueError>("the limit must be at least 0, not {}", bytes);
  jit::set_memory_limit(bytes);
}

}  // namespace weft
