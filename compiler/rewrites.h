#pragma once

#include <functional>
#include <string_view>

namespace shapefuzz::compiler {

/// A pass asks before each change that it could do without, so that a search over their count can find a guilty one.
class Rewrites {
 public:
  explicit Rewrites(std::function<bool(std::string_view)> decide) : decide_(std::move(decide)) {}

  bool allow(std::string_view rule) { return decide_(rule); }

 private:
  std::function<bool(std::string_view)> decide_;
};

}  // namespace shapefuzz::compiler
