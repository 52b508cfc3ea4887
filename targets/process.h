// Child processes that cannot outlive, block or exhaust their parent.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

namespace shapefuzz::targets {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

struct Command {
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment{};  ///< On top of our own.
};

Command shell_command(std::string text);
/// One word for `sh`.
std::string shell_quote(std::string_view text);

/// Thrown by a wait whose stop token was signalled.
struct Interrupted : std::runtime_error {
  Interrupted() : std::runtime_error("interrupted") {}
};

/// Thrown by a wait that reached its deadline.
struct TimedOut : std::runtime_error {
  TimedOut() : std::runtime_error("timed out") {}
};

struct Deadline {
  Clock::time_point time;
  std::stop_token stop;

  static Deadline after(Seconds delay, std::stop_token stop);
};

struct ExitStatus {
  int code = 0;
  int signal = 0;  ///< 0 if it exited.

  /// A shell or wrapper script reports that its command died of signal N as status 128 + N.
  static ExitStatus from_shell(int code);
  std::string str() const;
};

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return fd_; }

 private:
  int fd_;
};

/// Runs in a process group of its own, out of Ctrl-C's reach. Destruction kills the whole group.
class Process {
 public:
  enum class Streams : uint8_t {
    piped,   ///< Standard input and output connect to `channel()`.
    logged,  ///< There is no input, and the output joins the log.
  };

  /// `memory_bytes` limits the heap of each process in the group; 0 is no limit.
  Process(const Command& command, Streams streams, int64_t memory_bytes);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  int channel() const { return channel_.get(); }
  /// Waits for `events` on the channel. False if the process ended first.
  bool await(int16_t events, const Deadline& deadline) const;
  ExitStatus wait(const Deadline& deadline);
  /// The end of what it wrote to standard error since the last call.
  std::string take_log();

 private:
  ExitStatus kill_and_reap();

  pid_t pid_ = -1;
  Descriptor channel_;
  Descriptor log_;
  std::optional<ExitStatus> status_;
};

/// Makes the CPU time of our children's children count as ours even when they are killed together.
void adopt_orphans();

/// Of this process and all its children, living or not.
Seconds cpu_time();
/// Of this thread and the children that it has started.
Seconds thread_cpu_time();

/// The folder of the running program.
std::filesystem::path program_folder();

}  // namespace shapefuzz::targets
