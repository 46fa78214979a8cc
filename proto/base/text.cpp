#include "proto/base/text.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "proto/base/error.hpp"

namespace gp {
namespace {

// The length of the printable UTF-8 character that starts `text`, or 0.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  uint32_t point = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    point = point << 6 | (next & 0x3f);
  }
  constexpr std::array<uint32_t, 5> kSmallest{0, 0, 0xa0, 0x800, 0x10000};  // 0xa0 leaves out the C1 controls
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  return point >= kSmallest[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

void append(std::string& out, Bytes bytes) {
  constexpr std::array kUnits{" bytes", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
  auto value = static_cast<double>(bytes.count);
  size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  const auto tenths = std::llround(value * 10);
  out += std::to_string(tenths / 10);
  if (tenths % 10 != 0) out += cat(".", tenths % 10);
  out += kUnits[unit];
}

void append(std::string& out, std::chrono::nanoseconds duration) {
  const int64_t milliseconds = duration / std::chrono::milliseconds(1);
  out += milliseconds % 1000 == 0 ? cat(milliseconds / 1000, " s") : cat(milliseconds, " ms");
}

std::string printable(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string out;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    const auto byte = static_cast<unsigned char>(text[0]);
    out += length != 0 ? std::string(text.substr(0, length)) : std::string{'\\', 'x', kHex[byte >> 4], kHex[byte & 15]};
    text.remove_prefix(length != 0 ? length : 1);
  }
  return out;
}

std::string to_lower(std::string_view text) {
  std::string out(text);
  for (char& letter : out) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return out;
}

std::vector<std::string> split(std::string_view list, char separator) {
  std::vector<std::string> items;
  for (bool more = !list.empty(); more;) {
    const size_t end = list.find(separator);
    std::string_view item = list.substr(0, end);
    while (item.starts_with(' ')) item.remove_prefix(1);
    while (item.ends_with(' ')) item.remove_suffix(1);
    items.emplace_back(item);
    more = end != std::string_view::npos;
    if (more) list.remove_prefix(end + 1);
  }
  return items;
}

std::optional<uint64_t> whole_number(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

uint64_t parse_bytes(std::string_view text) {
  double value = -1;
  const char* rest = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
  std::string unit = to_lower(text.substr(rest - text.data()));
  std::erase(unit, ' ');
  if (!unit.empty() && unit != "b") {
    const size_t power = std::string_view("kmgt").find(unit[0]);
    const std::string suffix = unit.substr(1);
    const bool known = power != std::string_view::npos && (suffix.empty() || suffix == "b" || suffix == "ib");
    value = known ? value * std::pow(suffix == "b" ? 1000.0 : 1024.0, static_cast<double>(power + 1)) : -1;
  }
  // A fraction of a byte is refused: the writer of "0.5" may mean 50%, but it would round to 0, which means no limit.
  const bool splits_a_byte = (unit.empty() || value < 1) && value != std::floor(value);
  if (std::isnan(value) || value < 0 || value >= 0x1p62 || splits_a_byte) {
    fail(Code::kInvalidValue, "'", printable(text), "' is not a size; write one like 4096, 512MiB or 2GB");
  }
  return static_cast<uint64_t>(value);
}

}  // namespace gp
