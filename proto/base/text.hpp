#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace gp {

// A size that prints as "1.5 GiB".
struct Bytes {
  uint64_t count;
};

// cat() takes any type with an append() overload.
inline void append(std::string& out, std::string_view text) { out += text; }
void append(std::string& out, Bytes bytes);
void append(std::string& out, std::integral auto number) { out += std::to_string(number); }

template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

// Makes foreign text safe for one line of a log or terminal: control characters and bytes that are not UTF-8
// become \xNN.
std::string printable(std::string_view text);

// Reads "4096", "512MiB", "1.5 GB" or "2G". K, M, G and T alone are powers of 1024.
uint64_t parse_bytes(std::string_view text);

}  // namespace gp
