// Building and parsing text: concatenation, sizes and lists.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gp {

// A size that prints as "1.5 GiB".
struct Bytes {
  uint64_t count;
};

// cat() takes any type with an append() overload.
inline void append(std::string& out, std::string_view text) { out += text; }
void append(std::string& out, Bytes bytes);
// Prints as "2 s" or "250 ms".
void append(std::string& out, std::chrono::nanoseconds duration);
void append(std::string& out, std::integral auto number) { out += std::to_string(number); }

template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

// Makes untrusted text safe for one line of a log or terminal: control characters and bytes that are not UTF-8 become
// \xNN.
std::string printable(std::string_view text);

// Changes only ASCII letters.
std::string to_lower(std::string_view text);

// Returns the list's items, without the spaces around them. An empty list has no items.
std::vector<std::string> split(std::string_view list, char separator = ',');

template <class Items>
std::string join(const Items& items, std::string_view separator = ", ") {
  std::string out;
  for (bool first = true; const auto& item : items) out += cat(std::exchange(first, false) ? "" : separator, item);
  return out;
}

// Nothing unless the text is all decimal digits, and the number fits.
std::optional<uint64_t> whole_number(std::string_view text);

// Reads "4096", "512MiB", "1.5 GB" or "2G". K, M, G and T alone are powers of 1024.
uint64_t parse_bytes(std::string_view text);

}  // namespace gp
