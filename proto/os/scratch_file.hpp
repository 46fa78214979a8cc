// A file that has no name, and so is deleted when the last process closes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "proto/os/descriptor.hpp"

namespace gp::os {

// Creates the file in `directory` or, failing that, in the system's place for temporary files.
Descriptor create_scratch_file(const std::string& directory);

// Like create_shared_memory(), for what is seldom read. The system may write its pages to a scratch file and reuse
// them, even where there is no swap. If the disk is short of space, this is ordinary shared memory.
Descriptor create_disk_backed_memory(const std::string& directory, const char* label, uint64_t bytes);

// These three block, and throw on failure. Any thread may call them.
void write_at(const Descriptor& file, uint64_t offset, std::span<const std::byte> bytes);
void read_at(const Descriptor& file, uint64_t offset, std::span<std::byte> bytes);
uint64_t free_disk_bytes(const Descriptor& file);

// Frees the disk space of that part of the file, where the file system can.
void discard_at(const Descriptor& file, uint64_t offset, uint64_t bytes) noexcept;

}  // namespace gp::os
