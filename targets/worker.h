// Our side of one running worker.
#pragma once

#include "targets/process.h"
#include "targets/protocol.h"

namespace shapefuzz::targets {

/// Waits throw TimedOut or Interrupted. After either, or a ProtocolError, the worker is of no more use.
class Worker {
 public:
  /// Returns once the worker has greeted. Throws Untestable if it does not.
  Worker(const Command& command, int64_t memory_bytes, const std::stop_token& stop);

  const std::string& version() const { return version_; }
  /// If the worker is dead, the next `receive` says so.
  void send(std::string_view message, Deadline deadline);
  /// Nothing if the worker died.
  std::optional<Reply> receive(Deadline deadline);
  Process& process() { return process_; }

 private:
  size_t read(std::span<char> chunk);

  Process process_;
  Decoder decoder_;
  Deadline deadline_;
  std::string version_;
};

}  // namespace shapefuzz::targets
