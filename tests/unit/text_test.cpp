#include "fuzz/random.h"
#include "ir/files.h"
#include "tests/unit/support.h"

namespace shapefuzz {
namespace {

const std::string every_feature = R"(shapefuzz 1
option dynamic = true
option mode = "two words"
no_grad
autocast bf16
size n in 1..8
input x: f32[n, 2] strided requires_grad
input y: f32[2] aliases x
input k: int in 0..5
input scale: float
input flag: bool
parameter w: f32[2] = [0.5, nan]
buffer steps: i64[] = 0

values, places = max(x, dim=1) @method : f32[n], i64[n]
found = nonzero(y) : i64[count, 1]
filled = full([count, min(k + 2, 4)], scale) : f32[count, min(k + 2, 4)]
chosen = if(flag) {
  doubled = mul(y, w) @symbol : f32[2]
  yield doubled
} else {
  yield y
} : f32[2]
odd = aten.unique_dim.default(x, 0, sorted=true) : f32[rows, 2]
add_(steps, 1)
return values, filled, chosen, odd

call n=2
  x = [[1.0, 2.0], [-inf, 0.1]] strides [1, 2]
  y = [2.0, 0.1] offset 2 in x
  k = 3
  scale = 0.25
  flag = true
)";

std::string error_in(const std::string& body) {
  return complaint([&] { parse(body); });
}

TEST_CASE("every feature of the format prints as it was read") {
  CHECK(print_case(parse_case(every_feature)) == every_feature);
}

TEST_CASE("generated cases survive printing and parsing") {
  for (uint64_t index = 0; index < 300; ++index) {
    const std::string text = print_case(generated(index));
    REQUIRE(print_case(parse_case(text)) == text);
  }
}

TEST_CASE("a file as people type it reads like a clean one") {
  const std::string clean =
      print_case(parse("size n\ninput x: f32[n, 2]\nv = add(x, 1)\nreturn v\ncall n=1\n  x = [[1, 2]]\n"));
  CHECK(print_case(parse_case(
            "\xEF\xBB\xBF\r\n# caf\xC3\xA9\r\nshapefuzz 1\r\n\r\n\tsize n # rows\r\ninput x : f32 [ n,2, ]\r\n"
            "v=add(x,\r\n  other = +1)\r\nreturn v\r\ncall n = 1\r\nx = [1., 2e0]")) == clean);
}

TEST_CASE("a malformed case names its file, line and cause") {
  const std::string head = "size n in 0..4\ninput x: f32[n]\n";
  CHECK(complaint([] { parse_case("", "t.sf"); }) ==
        "t.sf:1: expected `shapefuzz 1` on the first line, found the end of the file");
  CHECK(complaint([] { parse_case("shapefuzz 2\n", "t.sf"); }) == "t.sf:1: this release reads format version 1, not 2");
  CHECK(error_in("size n\ninput x: f32[2]\nreturn x") == "t.sf:2: size n is not, by itself, a dimension of any input");
  CHECK(error_in("input x: f33[2]") == "t.sf:2: expected a dtype such as f32, found `f33[2]`");
  CHECK(error_in(head + "v = frob(x)") == "t.sf:4: unknown op `frob`");
  CHECK(error_in(head + "v = add(x, y)") == "t.sf:4: y is not defined");
  CHECK(error_in(head + "v = add(x)") == "t.sf:4: add needs `other`");
  CHECK(error_in(head + "v = sum(x, dim=2)") == "t.sf:4: sum: axis 2 is out of range for rank 1");
  CHECK(error_in(head + "v = one_hot(x, 3)") == "t.sf:4: one_hot: is not defined for f32");
  CHECK(error_in(head + "v = neg(x) : f32[3]") == "t.sf:4: neg gives f32[n], not f32[3]");
  CHECK(error_in(head + "x = neg(x)") == "t.sf:4: x is defined twice");
  CHECK(error_in(head + "v = neg(x)\n") == "t.sf:4: expected `return` after the last node");
  CHECK(error_in(head + "return x\ncall n=9") == "t.sf:5: n = 9 is outside 0..4");
  CHECK(error_in(head + "return x\ncall n=2\n\ncall n=1") == "t.sf:5: the call gives no value for x");
  CHECK(error_in(head + "return x\ncall n=2\nx = [1]") == "t.sf:6: x has shape [2], so this list needs 2 items, not 1");
  CHECK(error_in(head + "return x\ncall n=2\nx = 1 strides [2]") ==
        "t.sf:5: x is not contiguous, so its declaration needs `strided`");
  CHECK(error_in("input x: i8[]\nreturn x\ncall\nx = 200") == "t.sf:5: 200 does not fit in i8");
  CHECK(error_in("input x: f32[2] strided\nreturn x\ncall\nx = [1, 2] strides [0]") ==
        "t.sf:5: x gives different values to elements that share memory");
}

TEST_CASE("input past a limit is refused") {
  CHECK(error_in("input x: f32[" + std::string(1000, '(')) == "t.sf:2: nesting is past the limit of 64");
  CHECK(error_in("input x: f32[99999, 99999]\nreturn x\ncall\nx = 0") ==
        "t.sf:5: shape [99999, 99999] is past the limit of 268435456 elements");
}

TEST_CASE("damaged text is read or refused, and nothing worse") {
  fuzz::Random random(2, 0);
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string text = every_feature;
    const int at = random.below(text.size());
    text.replace(at, random.below(4), text.substr(random.below(text.size()), random.below(4)));
    if (random.chance(0.1)) text.resize(at);
    const std::string message = complaint([&] { print_case(parse_case(text, "t.sf")); });
    refused += static_cast<int>(!message.empty());
    REQUIRE((message.empty() || message.starts_with("t.sf:")));
  }
  CHECK(refused > 2500);
}

TEST_CASE("large tensors are stored beside the case") {
  const Case test = parse("input x: f32[100, 50] strided\nreturn x\ncall\nx = 0 strides [1, 100]");
  std::get<HostTensor>(test.calls[0][0]).store(101, 2.5);
  const ScratchDir folder;
  save_case(test, folder.path() / "big case.sf");
  CHECK(read_file(folder.path() / "big case.sf").size() < 200);
  CHECK(print_case(load_case(folder.path() / "big case.sf")) == print_case(test));

  std::filesystem::resize_file(folder.path() / "big case.safetensors", 1000);
  CHECK(complaint([&] { load_case(folder.path() / "big case.sf"); }).ends_with("big case.safetensors is cut short"));
  CHECK(error_in("input x: f32[1]\nreturn x\ncall\nx = load \"../a\" \"x\"") ==
        "t.sf:5: \"../a\" must name a file beside the case");
}

}  // namespace
}  // namespace shapefuzz
