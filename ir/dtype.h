// Element types and PyTorch's rules for promoting them.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "ir/range.h"

namespace shapefuzz {

enum class DType : uint8_t { boolean, u8, i8, i16, i32, i64, f16, bf16, f32, f64 };

inline constexpr std::array all_dtypes{DType::boolean, DType::u8,  DType::i8,   DType::i16, DType::i32,
                                       DType::i64,     DType::f16, DType::bf16, DType::f32, DType::f64};

struct DTypeInfo {
  std::string_view name;
  std::string_view torch_name;
  int bytes = 0;
  Range range{};         ///< Of an integer type.
  int precision = 0;     ///< Significand bits of a float type, the hidden one included.
  int max_exponent = 0;  ///< Every finite value of a float type is below 2^(max_exponent + 1).
};

inline constexpr std::array<DTypeInfo, all_dtypes.size()> dtype_infos{{
    {.name = "bool", .torch_name = "bool", .bytes = 1, .range = {0, 1}},
    {.name = "u8", .torch_name = "uint8", .bytes = 1, .range = {0, UINT8_MAX}},
    {.name = "i8", .torch_name = "int8", .bytes = 1, .range = {INT8_MIN, INT8_MAX}},
    {.name = "i16", .torch_name = "int16", .bytes = 2, .range = {INT16_MIN, INT16_MAX}},
    {.name = "i32", .torch_name = "int32", .bytes = 4, .range = {INT32_MIN, INT32_MAX}},
    {.name = "i64", .torch_name = "int64", .bytes = 8, .range = {INT64_MIN, INT64_MAX}},
    {.name = "f16", .torch_name = "float16", .bytes = 2, .precision = 11, .max_exponent = 15},
    {.name = "bf16", .torch_name = "bfloat16", .bytes = 2, .precision = 8, .max_exponent = 127},
    {.name = "f32", .torch_name = "float32", .bytes = 4, .precision = 24, .max_exponent = 127},
    {.name = "f64", .torch_name = "float64", .bytes = 8, .precision = 53, .max_exponent = 1023},
}};

constexpr const DTypeInfo& info(DType dtype) { return dtype_infos[static_cast<size_t>(dtype)]; }
constexpr std::string_view name_of(DType dtype) { return info(dtype).name; }
constexpr bool is_float(DType dtype) { return dtype >= DType::f16; }
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
std::optional<DType> dtype_named(std::string_view name);

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> members) {
    for (const DType member : members) add(member);
  }

  constexpr void add(DType dtype) { bits_ |= bit(dtype); }
  constexpr bool contains(DType dtype) const { return (bits_ & bit(dtype)) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr DTypeSet operator|(DTypeSet other) const { return from_bits(bits_ | other.bits_); }
  constexpr DTypeSet operator&(DTypeSet other) const { return from_bits(bits_ & other.bits_); }

 private:
  static constexpr unsigned bit(DType dtype) { return 1U << static_cast<unsigned>(dtype); }
  static constexpr DTypeSet from_bits(unsigned bits) {
    DTypeSet set;
    set.bits_ = bits;
    return set;
  }

  unsigned bits_ = 0;
};

namespace dtypes {
inline constexpr DTypeSet boolean{DType::boolean};
inline constexpr DTypeSet integers{DType::u8, DType::i8, DType::i16, DType::i32, DType::i64};
inline constexpr DTypeSet floats{DType::f16, DType::bf16, DType::f32, DType::f64};
inline constexpr DTypeSet integral = boolean | integers;
inline constexpr DTypeSet numbers = integers | floats;
inline constexpr DTypeSet all = boolean | numbers;
}  // namespace dtypes

/// `torch.promote_types`.
DType promote(DType a, DType b);

/// `torch.can_cast`: whether an in-place op may store a `from` result into a `to` tensor.
bool can_cast(DType from, DType to);

/// `torch.result_type`. An operand of a lower tier counts only if it is of a higher category (bool, integer, float).
class Promotion {
 public:
  enum class Tier : uint8_t { dimensioned, zero_dim, python_scalar };

  void add(DType dtype, Tier tier);
  DType result() const;

 private:
  std::array<std::optional<DType>, 3> tiers_;
};

/// The nearest value of a float dtype, ties to even.
double round_to(DType dtype, double value);

}  // namespace shapefuzz
