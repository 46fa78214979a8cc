#pragma once

#include <string_view>

#include "proto/os/descriptor.hpp"

namespace gp::os {

// A shared library loaded at run time. The constructors throw with the loader's reason.
class Library {
 public:
  struct Image {
    std::string_view bytes;
  };

  explicit Library(const char* name);
  explicit Library(Image image);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  // Throws if it is missing.
  void* symbol(const char* name) const;

 private:
  void open(const char* name);

  Descriptor file_;
  void* handle_ = nullptr;
};

}  // namespace gp::os
