#include "reports/repro.h"
#include "targets/protocol.h"
#include "tests/unit/support.h"

namespace shapefuzz::targets {
namespace {

/// Hands out `text` a few bytes at a time.
Decoder trickling(std::string text) {
  return Decoder([text = std::move(text), next = size_t{0}](std::span<char> chunk) mutable {
    const size_t length = text.copy(chunk.data(), 7, next);
    next += length;
    return length;
  });
}

std::string output_of(const std::string& command) {
  Process process(shell_command(command), Process::Streams::logged, 0);
  process.wait(Deadline::after(Seconds(30), {}));
  return process.take_log();
}

TEST_CASE("a request keeps values, strides and aliasing") {
  for (uint64_t index = 0; index < 100; ++index) {
    const Case test = generated(index);
    if (!test.state.empty()) continue;  // A request's graph has it among the inputs.
    const Request request =
        trickling(encode(Request{.graph = print_graph(test.graph), .calls = test.calls})).request().value();
    Case received = parse_case(request.graph);
    received.calls = request.calls;
    REQUIRE(print_case(received) == print_case(test));
  }
}

TEST_CASE("a bad reply is refused, and a cut one is the end of the stream") {
  CHECK_THROWS_AS(trickling("oops\n").reply(), ProtocolError);
  CHECK_THROWS_AS(trickling("{\"status\": \"fine\"}\n").reply(), ProtocolError);
  CHECK_THROWS_AS(
      trickling(R"({"status": "ok", "bytes": 4, "values": [{"dtype": "f32", "shape": [2], "data": [0, 4]}]})"
                "\nabcd")
          .reply(),
      ProtocolError);
  CHECK_FALSE(trickling("{\"status\": \"ok\", \"bytes\": 4}\nab").reply());
}

TEST_CASE("signatures ignore what varies with the program") {
  CHECK(stable_words("expected size 3==4 for buf0 (of [s0, 2]) at /tmp/x.py here") == "expected size for at here");
  CHECK(stable_stretch("Cannot call numel() on tensor with symbolic sizes/strides") == "on tensor with symbolic sizes");
}

TEST_CASE("users' text reaches a shell as text") {
  const std::string nasty = "a b'c\"$HOME`id`;\\é";
  CHECK(output_of("printf %s " + shell_quote(nasty)) == nasty);
  for (const char* command : {"printf %s {}", "printf %s '{}'", "printf %s \"{}\""})
    CHECK(output_of(reports::with_file(command, shell_quote(nasty))) == nasty);
  CHECK(torch::string_literal("a\"\n\\") == R"("a\"\x0a\\")");
}

}  // namespace
}  // namespace shapefuzz::targets
