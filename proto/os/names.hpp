// File names, paths and compiler flags that differ between Linux and Windows.
#pragma once

#include <span>

namespace gp::os {

// The suffix of a program's file name.
extern const char* const kProgramSuffix;
// What separates the directories in PATH.
extern const char kPathSeparator;
// The variable that lists the directories in which the loader looks for libraries.
extern const char* const kLibraryPath;
// The file name of ONNX Runtime's library. In its Python package, the name may go on with the rest of its version.
extern const char* const kOnnxRuntimeLibrary;
// Where the system service (see deploy/) listens.
extern const char* const kServiceSocket;
// The default file of settings, as a user would write it.
extern const char* const kUsersConfig;
// The flags with which g++ and clang++ make a shared library that needs no symbol from the program that loads it, and
// the attribute that exports a function from that library.
std::span<const char* const> shared_library_flags();
extern const char* const kExportAttribute;

}  // namespace gp::os
