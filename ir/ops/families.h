// The op records, one file for each family, and the shorthand that they are written in.
#pragma once

#include "ir/infer.h"

namespace shapefuzz::ops {

std::vector<OpRecord> pointwise();
std::vector<OpRecord> arithmetic();
std::vector<OpRecord> reductions();
std::vector<OpRecord> order();
std::vector<OpRecord> statistics();
std::vector<OpRecord> activations();
std::vector<OpRecord> losses();
std::vector<OpRecord> views();
std::vector<OpRecord> creation();
std::vector<OpRecord> indexing();
std::vector<OpRecord> derived_views();
std::vector<OpRecord> rearranging();
std::vector<OpRecord> gathering();
std::vector<OpRecord> scattering();
std::vector<OpRecord> convolution();
std::vector<OpRecord> pooling();
std::vector<OpRecord> resampling();
std::vector<OpRecord> normalization();
std::vector<OpRecord> linear_algebra();
std::vector<OpRecord> core_aten();
std::vector<OpRecord> control();

inline Param tensor(std::string_view name = "input") { return {name, Param::Kind::tensor}; }
inline Param tensors(std::string_view name) { return {name, Param::Kind::tensors}; }
inline Param optional_tensors(std::string_view name) { return {name, Param::Kind::optional_tensors}; }
inline Param numbers(std::string_view name) { return {name, Param::Kind::numbers}; }
inline Param text(std::string_view name) { return {name, Param::Kind::text}; }
inline Param number(std::string_view name) { return {name, Param::Kind::number}; }
inline Param value(std::string_view name) { return {name, Param::Kind::value}; }
inline Param size(std::string_view name) { return {name, Param::Kind::size}; }
inline Param sizes(std::string_view name) { return {name, Param::Kind::sizes}; }
inline Param constant(std::string_view name) { return {name, Param::Kind::constant}; }
inline Param constants(std::string_view name) { return {name, Param::Kind::constants}; }
inline Param varied(std::string_view name) { return {name, Param::Kind::varied}; }
inline Param flag(std::string_view name) { return Param{name, Param::Kind::flag} | false; }
inline Param dtype(std::string_view name = "dtype") { return {name, Param::Kind::dtype}; }

}  // namespace shapefuzz::ops
