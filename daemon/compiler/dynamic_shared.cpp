#include "daemon/compiler/dynamic_shared.hpp"

#include <algorithm>
#include <cctype>
#include <string_view>
#include <vector>

namespace gp {
namespace {

bool is_word(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

// The length of the word, comment, literal or single character that starts `text`.
size_t token_length(std::string_view text) {
  if (is_word(text[0])) return std::ranges::find_if_not(text, is_word) - text.begin();
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  if (text[0] != '"' && text[0] != '\'') return 1;
  size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
  return end < text.size() && text[end] == text[0] ? end + 1 : 1;
}

bool is_blank(std::string_view token) {
  return std::isspace(static_cast<unsigned char>(token[0])) != 0 || token.starts_with("//") || token.starts_with("/*");
}

// `statement` is the tokens that are not blank since the last ';' or brace.
void rewrite(const std::vector<std::string*>& statement) {
  const auto find = [&](std::string_view word) {
    return std::ranges::find_if(statement, [&](const std::string* token) { return *token == word; });
  };
  const auto storage = find("extern");
  const auto shared = find("__shared__");
  const auto bracket = find("[");
  if (bracket == statement.end() || storage > bracket || shared > bracket || *bracket[1] != "]") return;
  **storage = "static";
  *bracket[-1] = "(*" + *bracket[-1] + ")";
  bracket[0]->clear();
  bracket[1]->clear();
  *statement.back() = " = gpupool_cpu::DynamicShared();";
}

}  // namespace

std::string rewrite_dynamic_shared(std::string source) {
  if (source.find("__shared__") == std::string::npos) return source;
  std::vector<std::string> tokens;
  for (std::string_view rest = source; !rest.empty(); rest.remove_prefix(tokens.back().size())) {
    tokens.emplace_back(rest.substr(0, token_length(rest)));
  }
  std::vector<std::string*> statement;
  for (std::string& token : tokens) {
    if (is_blank(token)) continue;
    const bool ends = token == ";" || token == "{" || token == "}" || token == "#";
    statement.push_back(&token);
    if (token == ";") rewrite(statement);
    if (ends) statement.clear();
  }
  source.clear();
  for (const std::string& token : tokens) source += token;
  return source;
}

}  // namespace gp
