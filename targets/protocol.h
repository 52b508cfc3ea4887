// The messages between shapefuzz and a worker, which docs/protocol.md describes.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "ir/case.h"
#include "reference/compare.h"

namespace shapefuzz::targets {

inline constexpr int protocol_version = 1;

/// Our answer to a reply that says `died`.
inline constexpr std::string_view restart_message = "{\"restart\":true}\n";

struct ProtocolError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The first message, from the worker.
struct Greeting {
  std::string version;  ///< Of the compiler under test.
};

struct Request {
  std::string graph{};   ///< `.sf` text.
  std::string source{};  ///< A Python case, sent instead of the graph and its data.
  std::string model{};   ///< An ONNX model, sent instead of the graph and its state.
  Options options{};
  bool baseline = false;  ///< Run without the compiler, or with its optimizations off.
  std::vector<Datum> state{};
  std::vector<Call> calls{};
  /// The `__file__` of `source`. To the case worker, a user's Python case to run under the settings of `source`.
  std::string file{};
  std::string trace{};      ///< A folder: trace `file` into it instead.
  bool omit_state = false;  ///< The replies may have empty tensors in place of the state.
  bool probe = false;       ///< Trace it at other sizes too.
  std::string edit{};       ///< JSON, as torch_capture/edits.py has it: write `file` so changed to `trace` instead.
  std::vector<Request> batch{};  ///< Cases to screen together, each with only its `source` and `options`.
};

/// One for each call, up to the first whose status is not `ok`.
struct Reply {
  /// `turn` and `building` say what the worker of a batch does next.
  enum class Status : uint8_t { ok, error, unsupported, usage, died, turn, building };

  Status status = Status::ok;
  std::vector<reference::Observation> values{};
  bool compiled = true;  ///< False while the target has run everything without its compiler.
  bool last = false;     ///< The worker makes none of the remaining calls.
  std::string type{};    ///< Of the error.
  std::string message{};
  std::string where{};  ///< The place in the compiler that raised it.
  std::string traceback{};
  int line = 0;                       ///< The line of `source` that was being compiled; 0 if unknown.
  std::vector<std::string> labels{};  ///< For a `file`: `output NAME`, `gradient NAME` or `input NAME` for each value.
  bool random = false;                ///< For a `file`: the call drew random numbers.
  int exit = 0;                       ///< Of the process that `died`, as a shell reports it.
  size_t turn = 0;                    ///< The case of the batch that the next replies are about.
};

/// A line of JSON, and then as many raw bytes as its `bytes` member says.
std::string encode(const Greeting& greeting);
std::string encode(const Request& request);
std::string encode(const Reply& reply);

/// Reads messages from a stream. Each function gives nothing at its end, and throws ProtocolError for a bad message.
class Decoder {
 public:
  /// `read` fills a prefix of its argument and returns the length, or 0 at the end of the stream.
  explicit Decoder(std::function<size_t(std::span<char>)> read) : read_(std::move(read)) {}

  std::optional<Greeting> greeting();
  std::optional<Request> request();
  std::optional<Reply> reply();

 private:
  template <class Decode>
  auto next(Decode decode);
  bool fill();

  std::function<size_t(std::span<char>)> read_;
  std::string buffer_;
};

}  // namespace shapefuzz::targets
