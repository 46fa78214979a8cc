// Reads the sizes of kernels' parameters from a cubin, as the driver does.
#pragma once

#include <elf.h>

#include <cstring>
#include <map>
#include <span>
#include <string>

// Each parameter's bytes, by its position.
using ParameterSizes = std::map<size_t, size_t>;

// The section ".nv.info.NAME" lists a kernel's attributes. Each starts with a format, a kind and 16 bits. In the one
// format that has more, those bits count the bytes that follow.
inline ParameterSizes parameters_in(std::span<const char> section) {
  constexpr uint8_t kHasMore = 4;
  constexpr uint8_t kParameter = 0x17;
  struct Attribute {
    uint8_t format, kind;
    uint16_t bytes;
  };
  struct Parameter {
    uint32_t index;
    uint16_t position, offset;
    uint32_t flags;  // the size is in the highest 14 bits
  };
  ParameterSizes sizes;
  for (size_t at = 0; at < section.size();) {
    Attribute attribute{};
    std::memcpy(&attribute, &section[at], sizeof attribute);
    at += sizeof attribute;
    if (Parameter parameter{}; attribute.kind == kParameter) {
      std::memcpy(&parameter, &section[at], sizeof parameter);
      sizes[parameter.position] = parameter.flags >> 18;
    }
    if (attribute.format == kHasMore) at += attribute.bytes;
  }
  return sizes;
}

inline std::map<std::string, ParameterSizes> kernels_of(const char* cubin) {
  constexpr std::string_view kPrefix = ".nv.info.";
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(cubin);
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(cubin + header.e_shoff), header.e_shnum);
  std::map<std::string, ParameterSizes> kernels;
  for (const Elf64_Shdr& section : sections) {
    const std::string name = cubin + sections[header.e_shstrndx].sh_offset + section.sh_name;
    if (!name.starts_with(kPrefix)) continue;
    kernels[name.substr(kPrefix.size())] = parameters_in({cubin + section.sh_offset, section.sh_size});
  }
  return kernels;
}
