#include <chrono>
#include <cstdio>
#include <thread>
#include <tuple>

#include "client/python/binding/binding.hpp"

namespace gp::python {
namespace {

// At exit, Python before 3.14 ends a daemon thread that asks for the lock back by unwinding its stack, which would
// abort in a destructor. Such a thread stops here instead, as it does in later versions.
void take_lock_back(void* thread) {
  struct StopIfUnwinding {
    bool unwinding = true;
    ~StopIfUnwinding() {
      while (unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  PyEval_RestoreThread(static_cast<PyThreadState*>(thread));
  guard.unwinding = false;
}

// Another extension may call the C API without Python's lock, and on a thread that Python does not know.
bool holds_lock() {
#ifdef Py_LIMITED_API
  return PyThreadState_GetDict() != nullptr;  // since Python 3.12, this asks about the calling thread alone
#else
  return PyGILState_Check() != 0;
#endif
}

// Returns nothing on a thread that Python does not know.
template <class Call>
std::optional<int> with_lock(const Call& call) {
  if (holds_lock()) return call();
  PyThreadState* thread = PyGILState_GetThisThreadState();
  if (thread == nullptr) return std::nullopt;
  take_lock_back(thread);
  const int result = call();
  PyEval_SaveThread();
  return result;
}

constexpr gpupool_hooks kHooks{
    []() -> void* { return holds_lock() ? PyEval_SaveThread() : nullptr; },
    [](void* thread) {
      if (thread != nullptr) take_lock_back(thread);
    },
    [] { return with_lock(PyErr_CheckSignals).value_or(0); },
    [](const char* message) {
      const auto result = with_lock([&] { return PyErr_WarnEx(PyExc_RuntimeWarning, message, 1); });
      if (!result) std::ignore = std::fprintf(stderr, "%s\n", message);
      return result.value_or(0);
    },
};

void synchronize() { Future(create<gpupool_future>(gpupool_client_future, nullptr)).wait(-1); }

nb::str status_json() {
  const Owned<char, gpupool_string_free> json(create<char>(gpupool_status_json, nullptr));
  return nb::str(json.get());
}

}  // namespace
}  // namespace gp::python

NB_MODULE(_core, module) {  // NOLINT: the macro's own style
  using namespace gp::python;
  nb::set_leak_warnings(false);  // arrays may well be alive at exit
  numpy();
  gpupool_set_hooks(&kHooks);
  module.attr("version") = gpupool_version();
  define_constants(module);
  define_ndarray(module);
  define_views(module);
  define_subclassing(module);
  define_transfers(module);
  define_sharing(module);
  define_dlpack(module);
  define_jobs(module);
  define_kernels(module);
  define_functions(module);
  define_nn(module);
  define_cv(module);
  define_models(module);
  module.def(
      "synchronize", synchronize,
      "Wait for this process's jobs on the current device, and raise the oldest failure that nothing has raised yet.");
  module.def("status_json", status_json);
  module.def("backend", [] { return create<const char>(gpupool_backend, nullptr); });
  module.def("use_device", gpupool_use_device);
  module.def("devices", [] {
    uint32_t current = 0;
    uint32_t count = 0;
    check(gpupool_devices(nullptr, &current, &count));
    return nb::make_tuple(current, count);
  });
  module.def("device_of", [](const Array& array) { return gpupool_array_device(array.handle()); });
  module.def("copy_here", [](const Array& array) { return Array::from(gpupool_copy_to, nullptr, array.handle()); });
  module.def("chosen_device", []() -> nb::object {
    const uint32_t device = gpupool_use_device(GPUPOOL_ANY_DEVICE);
    gpupool_use_device(device);
    return device != GPUPOOL_ANY_DEVICE ? nb::cast(device) : nb::none();
  });
  module.def("trim", [] { check(gpupool_trim(nullptr)); });
  module.def("set_memory_limit", [](uint64_t bytes) { check(gpupool_set_memory_limit(nullptr, bytes)); });
  module.def("get_memory_limit", [] {
    uint64_t bytes = 0;
    check(gpupool_get_memory_limit(nullptr, &bytes));
    return bytes;
  });
  module.def("get_priority", [] { return gpupool_get_priority(nullptr); });
  module.def("set_priority", [](gpupool_priority priority) { check(gpupool_set_priority(nullptr, priority)); });
  nb::class_<Future>(module, "Future").def(nb::init<const Array&>()).def("wait", &Future::wait);
}
