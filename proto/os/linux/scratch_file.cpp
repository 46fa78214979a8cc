#include "proto/os/scratch_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>

#include "proto/os/linux/errors.hpp"
#include "proto/os/memory.hpp"
#include "proto/os/system.hpp"

namespace gp::os {

Descriptor create_scratch_file(const std::string& directory) {
  for (const std::string& place : {directory, environment("TMPDIR"), std::string("/var/tmp"), std::string("/tmp")}) {
    std::string path = place + "/gpupool-XXXXXX";
    Descriptor file(place.empty() ? -1 : mkostemp(path.data(), O_CLOEXEC));
    if (file && unlink(path.c_str()) == 0) return file;
  }
  // A container may have no directory that it can write to.
  return Descriptor(checked(memfd_create("gpupool-scratch", MFD_CLOEXEC), "create a temporary file"));
}

Descriptor create_disk_backed_memory(const std::string& directory, const char* label, uint64_t bytes) {
  Descriptor file = create_scratch_file(directory);
  // The space is taken now, since a full disk would otherwise end the process that writes to the mapping.
  const bool has_space =
      bytes <= free_disk_bytes(file) / 2 && fallocate(file.native(), 0, 0, static_cast<off_t>(bytes)) == 0;
  return has_space ? std::move(file) : create_shared_memory(label, bytes);
}

void write_at(const Descriptor& file, uint64_t offset, std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    done += checked(pwrite(file.native(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done)),
                    "write a temporary file");
  }
}

void read_at(const Descriptor& file, uint64_t offset, std::span<std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        checked(pread(file.native(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done)),
                "read a temporary file");
    if (count == 0) fail(Code::kInternal, "a temporary file has been cut short");
    done += count;
  }
}

uint64_t free_disk_bytes(const Descriptor& file) {
  struct statvfs disk{};
  checked(fstatvfs(file.native(), &disk), "ask about a disk");
  // A memfd's file system reports no size.
  return disk.f_blocks != 0 ? uint64_t{disk.f_bavail} * disk.f_frsize : physical_memory_bytes() / 2;
}

void discard_at(const Descriptor& file, uint64_t offset, uint64_t bytes) noexcept {
  std::ignore = fallocate(file.native(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
                          static_cast<off_t>(bytes));
}

}  // namespace gp::os
